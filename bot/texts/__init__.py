"""The wording of every message. Pure, and free of Telegram, so the terminal uses it too."""
