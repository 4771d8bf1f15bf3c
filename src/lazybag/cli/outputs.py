"""Checking where results will go, before any long work."""

from pathlib import Path

from lazybag.utils.atomic import check_writable


def check_outputs(inputs: list[str | Path], *outputs: Path | None) -> None:
    taken = [Path(path).resolve() for path in inputs if str(path) != "-"]
    for path in (path for path in outputs if path is not None and str(path) != "-"):
        check_writable(path)
        if path.resolve() in taken:
            raise ValueError(f"Writing {str(path)!r} would replace a file that this command uses. Choose another name.")
        taken.append(path.resolve())
