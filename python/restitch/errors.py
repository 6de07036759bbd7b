class Error(RuntimeError):
    """Any failure of Restitch. One in a sync is raised on every rank.

    `ranks` are those at fault, where that is known. `half_written` says that a transfer had begun,
    so that the target may hold a mix of old and new weights until a later sync succeeds.
    """

    def __init__(self, message: str, ranks: tuple[int, ...] = (), half_written: bool = False):
        super().__init__(message)
        self.ranks = ranks
        self.half_written = half_written


def name_ranks(ranks: list[int]) -> str:
    more = f" and {len(ranks) - 8} more" if len(ranks) > 8 else ""
    return ", ".join(f"rank {rank}" for rank in ranks[:8]) + more
