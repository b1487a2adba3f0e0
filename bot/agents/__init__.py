"""The agents' verbs, settings and messages."""
