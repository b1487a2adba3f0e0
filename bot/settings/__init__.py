"""The settings: their model, how their sources are layered, and loading them."""
