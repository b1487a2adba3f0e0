"""What every channel raises when a message did not get through."""


class ChannelError(Exception):
    """Its text says why, and holds no secret."""

    may_have_arrived = False
    """Then the next try says that it is a possible repeat."""
