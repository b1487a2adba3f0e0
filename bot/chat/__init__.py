"""Telegram: who may speak, commands, buttons and delivery."""
