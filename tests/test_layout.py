"""Imports run one way, and the manual matches the product."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from shapestream.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

MAY_IMPORT = {
    "common": set(),
    "protos": {"common", "grpc"},
    "engine": {"common", "numba"},
    "actors": {"common", "engine", "ray"},
    "server": {"common", "engine", "actors", "protos", "grpc"},
    "client": {"common", "protos", "grpc"},
}
GUARDED = {*MAY_IMPORT, "cli", "ray", "grpc", "numba"}
STAGES = ["outlines", "patches", "index", "matching", "catalog", "service"]


def imports(folder):
    """Each file, with the dotted name of each thing that it imports, at any depth."""
    for path in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = [node.module] if isinstance(node, ast.ImportFrom) else []
                for alias in node.names:
                    yield path.name, ".".join([*module, alias.name]).removeprefix("shapestream.")


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    banned = GUARDED - MAY_IMPORT[package] - {package}
    assert [pair for pair in imports(package) if pair[1].split(".")[0] in banned] == []


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_a_stage_imports_no_later_one(stage):
    later = tuple(f"engine.{each}." for each in STAGES[STAGES.index(stage) + 1 :])
    assert [pair for pair in imports(f"engine/{stage}") if pair[1].startswith(later)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists() and (not anchor or anchor in anchors(path)), (target, anchor)


def test_every_command_in_the_manual_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"^shapestream ([^&|>[\n]*)", text, re.MULTILINE)
    assert len(commands) > 20
    for command in commands:
        app.parse_args(shlex.split(command, comments=True), exit_on_error=False)
