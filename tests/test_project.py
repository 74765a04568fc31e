"""The import order, and the commands and code that the docs and notebooks show."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT

import cvarport
from cvarport.cli.commands import COMMANDS
from cvarport.settings import flag

# A module may import only from its own layer and earlier ones.
LAYERS = [
    "errors arrays settings progress quasi_random correlation",
    "market",
    "margins",
    "graphs",
    "dependence",
    "risk",
    "allocation",
    "studies",
    "reports",
    "cli",
    "pipeline __main__ __init__",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name.split(".")[1] for name in names if name.startswith("cvarport."))


def test_imports_point_up_the_list_of_layers():
    paths = list((ROOT / "cvarport").rglob("*.py"))
    assert len(paths) > 50
    for path in paths:
        own = path.relative_to(ROOT / "cvarport").parts[0].removesuffix(".py")
        for part in imported_parts(path):
            assert DEPTH[part] <= DEPTH[own], f"{path} imports {part}"
            assert own != "graphs" or part not in ("market", "margins"), f"{path} knows finance"


def test_every_public_name_and_option_is_in_the_manual():
    api, commands = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("api.md", "commands.md"))
    assert [name for name in cvarport.__all__ if getattr(cvarport, name) and not re.search(rf"\b{name}\b", api)] == []
    options = {flag(name) for command in COMMANDS.values() for name in command.options.model_fields}
    assert options - set(re.findall(r"--[a-z-]+", commands)) == set()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def checkout():
    for name in ("data", "pipelines"):
        shutil.copytree(ROOT / name, name)


def runnable(page):
    """The page's cvarport commands, but for those that need Yahoo or vendors' files (which are in capitals)."""
    lines = [
        part.strip()
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", " ").splitlines()
        for part in line.split("&&")
    ]
    commands = [re.sub(r"^python -m cvarport.pipeline", "cvarport run", line) for line in lines]
    return [
        shlex.split(line, comments=True)[1:]
        for line in commands
        if line.startswith("cvarport ") and not re.search(r"asx_mining|CLOSES|DATA/", line)
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_the_commands_in_the_docs_run(page, checkout, cli):
    for arguments in runnable(page):
        result = cli(*arguments)
        assert result.status == 0, (arguments, result.err)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, checkout):
    Path("shown.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, "shown.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run_and_are_stored_without_output(path, checkout):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    Path("notebooks").mkdir()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": "notebooks"}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
