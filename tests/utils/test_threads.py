import subprocess
import sys
from threading import Event

import pytest

from lazybag.utils.threads import each, tapering


@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_each_item_is_done_once_and_in_its_place(n_threads):
    done = []
    assert each(lambda at: done.append(at) or at**2, range(200), n_threads) == [at**2 for at in range(200)]
    assert sorted(done) == [*range(200)]


def test_the_earliest_error_is_raised_though_another_came_first():
    failed = Event()

    def fail(at):
        if at == 0:
            failed.wait(5)
        failed.set()
        raise ValueError(f"item {at}")

    with pytest.raises(ValueError, match="item 0"):
        each(fail, range(4), 2)


def test_a_thread_that_outlives_the_main_one_can_still_fit_and_share_out_work():
    script = """
from threading import Thread, main_thread
from lazybag import LazyBagClassifier
from lazybag.utils.threads import each

def work():
    main_thread().join()
    bag = LazyBagClassifier(n_jobs=2).fit([[at % 50] for at in range(200)], [1 + (at % 50 > 24) for at in range(200)])
    print(each(abs, (-bag.predict([[3], [45]])).tolist(), 2))

Thread(target=work).start()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[1, 2]\n"


@pytest.mark.parametrize(
    ("n_rows", "size", "n_threads"), [(1, 1, 1), (3, 256, 8), (9_999, 5_000, 1), (10**5, 5_000, 2)]
)
def test_tapering_blocks_cover_each_row_once(n_rows, size, n_threads):
    parts = [range(n_rows)[own] for own in tapering(n_rows, size, n_threads)]
    sizes = list(map(len, parts))
    assert [row for part in parts for row in part] == list(range(n_rows))
    assert sizes == sorted(sizes, reverse=True) and 0 < sizes[-1] <= sizes[0] <= size
    assert len(parts) >= min(n_threads, n_rows)
