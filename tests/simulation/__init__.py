"""A deterministic simulation of the real service, held against a model of what is true."""
