"""A history as a picture. Only `drawing`, which is a process of its own, imports matplotlib."""
