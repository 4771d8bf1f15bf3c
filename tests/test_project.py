"""The docs' code runs, and imports point down the layers."""

import ast
import inspect
import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from conftest import customers, lazybag, loans

import lazybag as package

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_each_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["customers.csv", "new.csv", "later.csv"]):
        X, y = customers(seed=seed)
        X.assign(id=np.arange(400), shop=np.arange(400) % 25, churned=y).to_csv(name, index=False)
        X, y = loans(2000, seed)
        X.assign(id=np.arange(2000), outcome=y).to_csv(
            ["credit.csv", "applicants.csv", "recent.csv"][seed], index=False
        )
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python" and ("onnxruntime" not in code or find_spec("onnxruntime")):
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            run = lazybag(*shlex.split(line)[1:])
            assert run.code == 0, run.err


def test_imports_point_down_the_documented_layers():
    table = (ROOT / "docs/contributing.md").read_text("utf-8").split("| In `src/lazybag`")[1].split("\n\n")[0]
    level = {
        name: at
        for at, line in enumerate(table.splitlines()[2:])
        for name in re.findall(r"`(\w+)`", line.split("|")[1])
    }
    source = ROOT / "src/lazybag"
    for path in source.rglob("*.py"):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if not own.startswith("__") else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for top, inner, *_ in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                    assert top != "numba" or own == "kernels", path
                    assert top != "lazybag" or inner in (own, "__version__", "") or level[inner] > level[own], (
                        path,
                        inner,
                    )


def test_every_public_method_shows_its_signature():
    from lazybag.estimators.selection import Selection
    from lazybag.report.explanation import Explanation

    for own in [*(getattr(package, name) for name in package.__all__), Selection, Explanation]:
        for name, method in inspect.getmembers(own, inspect.isfunction):
            if not name.startswith("_") and method.__module__.startswith("lazybag"):
                assert inspect.signature(method).return_annotation is not inspect.Signature.empty, name


def test_links_between_the_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
        return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, name, anchor)
