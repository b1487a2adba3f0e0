"""What goes wrong with the store, said with its remedy and without a path.

Every driver imports this, so it stands alone.
"""


class StoreError(Exception):
    """The store cannot be used until its owner fixes something."""


class StoreBusy(StoreError):
    """Another process holds the write lock. Trying again may work."""

    def __init__(self) -> None:
        super().__init__("The database is locked by another program. Try again.")


class WrongUser(StoreError):
    """The store is well, and someone else's."""


class StoreReplaced(StoreError):
    """Another file, or none, stands where the open database was. Reopening it helps."""

    def __init__(self) -> None:
        super().__init__("The database was removed or replaced. Start the service again.")


class StateFolderGone(StoreError):
    def __init__(self) -> None:
        super().__init__("The state folder was moved or removed. Point state_dir at it.")
