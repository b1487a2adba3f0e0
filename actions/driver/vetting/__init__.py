"""Decides how far the commits of agents can be trusted: their proof, and the cautions on them."""
