"""Jobs: their schedules, lateness and history, and what an operator can do to them."""
