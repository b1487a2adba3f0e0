"""OpenClaw's verbs, settings and checks."""
