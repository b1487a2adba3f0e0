"""What runs and how it is judged. Knows nothing of Telegram or terminals."""
