"""The import order, and the commands and code that the docs and notebooks show."""

import ast
import doctest
import inspect
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from scipy import optimize
from support import ROOT, blocks, package_extended_as_in, read_table, run_program

import cvarport
from cvarport.cli.commands import options_of
from cvarport.reports.registry import COMMANDS
from cvarport.settings import flag

# A module may import only from its own layer and earlier ones.
LAYERS = [
    "errors settings progress",
    "numerics",
    "market",
    "margins",
    "graphs",
    "dependence",
    "risk",
    "books",
    "mandates",
    "allocation",
    "trading",
    "studies",
    "reports",
    "cli",
    "skfolio pipeline __main__ __init__",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "python.md")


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
            assert own != "numerics" or part in ("numerics", "errors"), f"{path} knows finance"


def test_every_public_name_and_option_is_in_the_manual():
    api = "".join(
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("reference/api.md", "how-to/extending.md")
    )
    assert [name for name in cvarport.__all__ if getattr(cvarport, name) and not re.search(rf"\b{name}\b", api)] == []
    options = {flag(name) for command in COMMANDS for name in options_of(command).model_fields}
    assert options - set(re.findall(r"--[a-z-]+", MANUAL)) == set()


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/[\w-]+/(\w+\.md)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert {page.name for page in PAGES[1:]} - set(linked) == set()


def test_the_reference_is_that_of_the_docstrings_and_they_name_every_parameter():
    builder = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert builder["PAGE"].read_text(encoding="utf-8") == builder["reference"](), "run docs/make_reference.py"
    public = [getattr(cvarport, name) for name in cvarport.__all__]
    methods = [one for owner in filter(inspect.isclass, public) for one in builder["public_methods"](owner).values()]
    for function in [*filter(inspect.isfunction, public), *methods]:
        if not builder["parameters"](function):
            continue
        section = re.search(r"Parameters\n-+\n(.*?)\n\nReturns\n", inspect.getdoc(function), re.DOTALL)[1]
        heads = [line.partition(" : ")[0] for line in section.splitlines() if not line.startswith(" ")]
        assert re.findall(r"\w+", " ".join(heads)) == [one.name for one in builder["parameters"](function)], function


def test_every_work_cited_is_in_the_bibliography():
    _, bibliography = (ROOT / "docs/method/method.md").read_text(encoding="utf-8").split("## Bibliography")
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "cvarport").rglob("*.py")]
    text = "\n".join([MANUAL.replace(bibliography, ""), *sources])
    cited = set(re.findall(r"([A-Z]\w+)(?:'s| et al\.)?\s+\(?(\d{4})[);]", text))
    assert len(cited) > 30
    assert [work for work in cited if not re.search(r"{}.*\({}\)".format(*work), bibliography)] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_the_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], name


def test_mypy_sees_the_real_signatures():
    lines = ["import cvarport", "cvarport.compaer(1, 2)", "cvarport.compare(1, 2)"]
    lines.append("figure: float = cvarport.compare(cvarport.load_prices(universe='demo'), seed=1).portfolio.cvar")
    Path("user.py").write_text("\n".join(lines))
    # In the checkout, mypy's cache of the package serves for this too.
    done = run_program(sys.executable, "-m", "mypy", Path("user.py").resolve(), cwd=ROOT)
    assert re.search(r'user.py:2: error: Module has no attribute "compaer"', done.stdout)
    assert re.search(r'user.py:3: error: Argument 1 to "compare" has incompatible type', done.stdout)
    assert "user.py:4" not in done.stdout


@pytest.mark.parametrize("module", ["cvarport", "cvarport.pipeline"])
def test_the_version(module):
    printed = run_program(sys.executable, "-m", module, "--version").stdout
    assert printed.strip() == cvarport.__version__
    assert f"## {cvarport.__version__}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def most_diversified(covariance, cap):
    """The weights of least volatility for the sum of their stocks' own, with no risk share above the cap."""
    volatility = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(volatility, volatility)
    found = optimize.minimize(
        lambda x: x @ correlation @ x,
        np.full(len(volatility), 1 / len(volatility)),
        method="SLSQP",
        bounds=[(0, 1)] * len(volatility),
        constraints=[
            {"type": "eq", "fun": lambda x: x.sum() - 1},
            {"type": "ineq", "fun": lambda x: cap - x * (correlation @ x) / (x @ correlation @ x)},
        ],
        tol=1e-11,
    )
    assert found.success
    return found.x / volatility / np.sum(found.x / volatility)


def test_the_manual_adds_a_model_and_an_objective_in_one_file_and_one_line_each():
    """Under one correlation, the most diversified portfolio is also the least concentrated: inverse volatility.

    So it takes a second model to tell the new objective from that one.
    """
    package_extended_as_in("Adding a dependence model", "Adding an objective")
    for command in (["run"], ["backtest", "--rebalance", "500"]):
        flags = ["--universe", "demo", "--models", "constant", "sample", "--out", command[0]]
        done = run_program(sys.executable, "-m", "cvarport", *command, *flags)
        assert done.returncode == 0, done.stderr
    weights = read_table("run", "weights").pivot(index="ticker", columns=["model", "portfolio"], values="weight")
    inverse = 1 / read_table("run", "margins").set_index("ticker")["volatility"][weights.index]
    np.testing.assert_allclose(weights["constant", "max_diversification"], inverse / inverse.sum(), atol=1e-4)
    covariance = read_table("run", "covariance_sample").set_index("ticker (simulated)")
    best = most_diversified(covariance.loc[weights.index, weights.index].to_numpy(), 1.5 / len(weights))
    np.testing.assert_allclose(weights["sample", "max_diversification"], best, atol=1e-4)
    assert weights["sample"].drop(columns="max_diversification").sub(best, axis=0).abs().max().min() > 0.01
    assert set(read_table("backtest", "backtest").query("portfolio == 'max_diversification'")["status"]) == {"ok"}


def shown(page, language):
    return blocks(page.read_text(encoding="utf-8"), language)


@pytest.fixture
def checkout():
    for name in ("data", "pipelines"):
        shutil.copytree(ROOT / name, name)


def commands_in(block):
    """The arguments of each cvarport command, but for those that need Yahoo or vendors' files (in capitals)."""
    lines = [part.strip() for part in re.split("[;\n]", re.sub("#.*", "", block).replace("\\\n", " "))]
    commands = [re.sub(r"^python -m cvarport.pipeline", "cvarport run", line) for line in lines]
    offline = [line for line in commands if "--prices" in line or not re.search("asx_mining|--tickers", line)]
    return [shlex.split(line)[1:] for line in offline if re.match("cvarport (?!.*(CLOSES|DATA/))", line)]


def is_excerpt(excerpt, printed):
    """Whether its pieces are printed in order. Another machine may round a figure's last digit the other way."""
    number = r"\d[\d,]*(?:\.\d+)?"
    printed = " ".join(printed.split())
    for piece in excerpt.split("…"):
        piece = " ".join(piece.split())
        found = re.search(f"({number})".join(map(re.escape, re.split(number, piece))), printed)
        if not found:
            return False
        for expected, actual in zip(re.findall(number, piece), found.groups(), strict=True):
            last_digit = 10.0 ** -len(expected.partition(".")[2])
            close = pytest.approx(float(expected.replace(",", "")), rel=1e-3, abs=1.5 * last_digit)
            if float(actual.replace(",", "")) != close:
                return False
        printed = printed[found.end() :]
    return True


def test_an_excerpt_must_have_the_printed_words_and_figures_in_order():
    printed = "The CVaR is 2.17%, or\n$21,745. Two stocks are held. Done."
    assert is_excerpt("CVaR is 2.18%, or $21,745.\n…\nDone.", printed)
    for wrong in ("CVaR is 2.19%", "or $21,845.", "Three stocks", "Done. … Two stocks"):
        assert not is_excerpt(wrong, printed)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(commands_in, shown(page, "sh")))], ids=lambda page: page.name
)
def test_the_commands_in_the_docs_run_and_print_what_is_shown(page, checkout, cli):
    for language, block in re.findall(r"```(sh|text)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if language == "sh":
            results = [cli(*arguments, full=False) for arguments in commands_in(block)]
            assert [result.err for result in results if result.status != 0] == []
        else:
            assert is_excerpt(block, results[-1].out), results[-1].out


@pytest.mark.parametrize("page", [page for page in PAGES if shown(page, "python")], ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, checkout):
    Path("shown.py").write_text("\n".join(shown(page, "python")), encoding="utf-8")
    done = run_program(sys.executable, "shown.py")
    assert done.returncode == 0, done.stderr


def failures_in_examples(owners):
    runner, parser = doctest.DocTestRunner(verbose=False), doctest.DocTestParser()
    for owner in owners:
        example = parser.get_doctest(inspect.getdoc(owner), {"cvarport": cvarport}, owner.__name__, None, 0)
        assert example.examples, f"{owner.__name__} has no example"
        runner.run(example)
    return runner.failures


def test_every_public_function_has_an_example_that_runs(checkout):
    public = [getattr(cvarport, name) for name in cvarport.__all__]
    assert failures_in_examples([*filter(inspect.isfunction, public), cvarport.MinCVaR]) == 0


def test_the_examples_for_skfolio_run():
    pytest.importorskip("skfolio")
    from cvarport.skfolio import ForecastPrior, MinCVaR

    assert failures_in_examples([ForecastPrior, MinCVaR]) == 0


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run_and_are_stored_without_output(path, checkout):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    if "skfolio" in path.stem:
        pytest.importorskip("skfolio")
    Path("notebooks").mkdir()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": "notebooks"}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
