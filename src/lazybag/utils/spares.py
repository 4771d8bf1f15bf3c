"""Working memory that is kept between calls, since making it anew can take longer than the work."""

from collections.abc import Callable
from typing import Any


class Spares[Room](list[Room]):
    """`take` one, and `append` it when done. No two threads get the same. A copy or a pickle starts empty."""

    def take(self, make: Callable[[], Room]) -> Room:
        try:
            return self.pop()  # atomic
        except IndexError:
            return make()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Spares, ()
