"""`runvigil demo`: the real bot, store and keepers, with the terminal in place of Telegram."""
