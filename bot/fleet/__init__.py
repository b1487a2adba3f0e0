"""The hub and the machines at work: the server, the connections, and what passes over them."""
