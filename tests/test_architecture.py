"""The tree is as docs/architecture.md says: its table of parts, and who may import whom."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "edge_asc"
PAGE = (ROOT / "docs" / "architecture.md").read_text()

HELPERS = {"errors", "files", "parallel", "text"}
# Each row reads: | `part` | what it does | `the` `parts` `it may import` |
ALLOWED = {
    part: set(re.findall(r"`(\w+)`", imports))
    for part, imports in re.findall(
        r"^\| `edge_asc/(\w+)[/.py]*` \|.*\|(.*)\|$", PAGE, re.MULTILINE
    )
}


def imports_of(part):
    """The other parts that it imports, at the top of a file or inside a function."""
    files = [*(PACKAGE / part).rglob("*.py"), *PACKAGE.glob(f"{part}.py")]
    names = []
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("edge_asc.")} - {part}


def test_the_page_lists_every_part():
    parts = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith(("__", "py."))}
    assert parts == set(ALLOWED) | HELPERS


def test_the_page_names_every_folder():
    folders = {path.parent.name for path in PACKAGE.rglob("__init__.py")}
    folders |= {path.name for path in ROOT.iterdir() if any(path.glob("*.[mp][dy]"))}
    assert {name for name in folders if name[0] != "." and f"{name}/" not in PAGE} == set()


@pytest.mark.parametrize("part", sorted(ALLOWED))
def test_imports_go_the_way_the_page_says(part):
    assert imports_of(part) - HELPERS == ALLOWED[part]


def test_the_rules_that_keep_a_device_light():
    assert ALLOWED["runtime"] == {"bundle"}
    assert not any("cli" in allowed for allowed in ALLOWED.values())
    assert all(imports_of(helper) <= HELPERS for helper in HELPERS)
