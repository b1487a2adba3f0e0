"""A relay: one message to an OpenClaw agent, and its answer back."""
