"""Results on disk, a JSON object to a line, so that an interrupted run resumes."""

import json
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]


class Records:
    """One file of results, each found again by the values that it was measured for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        self.rows: list[dict[str, Any]] = [json.loads(line) for line in lines if line.endswith("\n")]
        if len(self.rows) < len(lines):  # the last write was cut short
            path.write_text("".join(lines[:-1]))

    def find(self, **key: Any) -> list[dict[str, Any]]:
        return [row for row in self.rows if all(row.get(name) == value for name, value in key.items())]

    def forget(self, unwanted: Callable[[dict[str, Any]], bool]) -> None:
        self.rows = [row for row in self.rows if not unwanted(row)]
        self.path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in self.rows))

    def get(self, measure: Callable[..., dict[str, Any]], **key: Any) -> dict[str, Any]:
        """The stored result of ``measure(**key)``, measured now if there is none."""
        if not self.find(**key):
            line = json.dumps(key | _rounded(measure(**key)), separators=(",", ":"))
            self.rows.append(json.loads(line))
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write(line + "\n")
        return self.find(**key)[-1]


def _rounded(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def in_own_process(measure: Callable[..., dict[str, Any]], start: str = "fork") -> Callable[..., dict[str, Any]]:
    """Run a measurement in a child, and add that child's peak memory."""

    def run(**key: Any) -> dict[str, Any]:
        with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
            return pool.submit(_with_peak, measure, key).result()

    return run


def _with_peak(measure: Callable[..., dict[str, Any]], key: dict[str, Any]) -> dict[str, Any]:
    return measure(**key) | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def markdown(header: list[str], rows: list[list[Any]], text_columns: int = 1) -> str:
    rule = ["---" if at < text_columns else "--:" for at in range(len(header))]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, rule, *rows])


def fill_in(page: Path, name: str, text: str) -> None:
    """Put `text` between the page's ``<!-- name -->`` and ``<!-- /name -->``, and print it."""
    before, rest = page.read_text().split(f"<!-- {name} -->\n")
    after = rest.split(f"<!-- /{name} -->\n")[1]
    page.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->\n{after}")
    print(text, end="\n\n")
