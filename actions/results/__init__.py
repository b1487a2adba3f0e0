"""What an agent's run has left: its account, its documents, its branches."""
