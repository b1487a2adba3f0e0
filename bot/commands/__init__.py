"""Commands. The chat, the terminal and a fleet's hub only carry their requests and results.

After a crash the same request comes again, so every effect must be safe to repeat under its key.
"""
