"""A folder of task files, each of which is a cycle on a branch named after it."""
