"""What is known of each job: its results, what is usual for it, and its mutes and pauses."""
