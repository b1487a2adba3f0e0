"""What is wrong now, as state. Every alert and every view comes from this one list."""
