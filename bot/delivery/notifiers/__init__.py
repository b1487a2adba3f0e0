"""The channels beside Telegram. They carry alerts and all-clears out, through Apprise."""
