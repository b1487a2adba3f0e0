"""`runvigil import-crontab`."""
