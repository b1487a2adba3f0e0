"""Metrics for Prometheus. Its library is loaded only by those who ask for them."""
