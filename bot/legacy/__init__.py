"""`runvigil import` and `export`."""
