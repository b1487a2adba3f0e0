"""What can be done with the branches that runs leave: run an action on one, or remove them."""
