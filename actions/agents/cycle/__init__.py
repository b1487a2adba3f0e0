"""A cycle: a task planned, worked and reviewed by agents, on a branch of its own."""
