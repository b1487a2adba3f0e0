"""What a hub and its machines say to each other, and what the hub makes of it."""
