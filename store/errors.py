"""The store's errors. Each names its remedy, and no path.

Every driver imports this, so it stands alone.
"""


class StoreError(Exception):
    """The store cannot be used until its owner fixes something."""


class StoreBusy(StoreError):
    """Another process holds the write lock. Trying again may work."""

    def __init__(self) -> None:
        super().__init__("The database is locked by another program. Try again.")


class WrongUser(StoreError):
    """The state folder belongs to another user."""


class StoreReplaced(StoreError):
    """Another file, or none, stands where the open database was. Reopening it helps."""

    def __init__(self) -> None:
        super().__init__("The database was removed or replaced. Start the service again.")


class StateFolderGone(StoreError):
    def __init__(self) -> None:
        super().__init__("The state folder was moved or removed. Point state_dir at it.")
