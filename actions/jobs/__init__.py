"""What recurs: schedules."""
