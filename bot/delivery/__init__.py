"""Notices out: wording them, and delivering the outbox."""
