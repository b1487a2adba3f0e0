"""`runvigil serve`: a few loops, each built from one step, that are never allowed to die."""
