"""Redirected output, signals and forks."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and fork")
WRITE = "import os, sys\nfrom lazybag.utils.atomic import replacing\nwith replacing(sys.argv[1]) as file:\n"


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_writing_to_standard_output_by_name_adds_to_a_log(name, tmp_path):
    (tmp_path / "link").symlink_to("/dev/stdout")
    (tmp_path / "log").write_text("old\n")
    with (tmp_path / "log").open("ab") as log:
        subprocess.run([sys.executable, "-c", WRITE + " file.write(b'new')", name], stdout=log, cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "old\nnew"


def test_sigterm_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "out").write_text("old")
    script = WRITE + " file.write(b'new'); os.kill(os.getpid(), 15); sys.stdin.read()"
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "out"], input=b"")
    assert run.returncode == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_forked_child_reads_or_says_why_not(tmp_path):
    (tmp_path / "table").write_text("a,class\n" + "1,x\n2,y\n" * 10)
    script = """
import os, signal
from lazybag import LazyBagClassifier, read_table
from lazybag.utils import forks

def in_child(call):
    if os.fork() == 0:
        signal.alarm(60)
        try:
            print(len(call()), flush=True)
        except ValueError as error:
            print("forked" in str(error) and "spawn" in str(error), flush=True)
        os._exit(0)
    os.wait()

in_child(lambda: read_table("table"))
table = read_table("table")
bag, array = LazyBagClassifier(n_jobs=1).fit(table[["a"]], table["class"]), table[["a"]].to_numpy()
forks.PATIENCE = 0.2
for call in (lambda: read_table("table"), lambda: bag.predict(table), lambda: bag.predict(array)):
    in_child(call)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == b"20 True True 20".split()
