"""A number of bytes in words."""


def worded(size: float) -> str:
    """In the decimal units that the settings are written in."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
