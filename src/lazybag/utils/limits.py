"""The largest inputs that lazybag takes. Each is checked before the memory is asked for."""

MAX_CLASSES = 1_000
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**21
MAX_CELLS = 2_000_000_000  # rows times columns, or times features or classes where those are stored
MAX_WIDTH = 4_096
MAX_MEMBERS = 1_000
MAX_WEIGHTS = 500_000_000  # in all members together
MAX_FILE_BYTES = 4 * MAX_WEIGHTS + 100_000_000


def check_limit(what: str, amount: int, limit: int, way_out: str) -> None:
    if amount > limit:
        raise ValueError(f"{amount:,} {what} is over lazybag's limit of {limit:,}. {way_out}")
