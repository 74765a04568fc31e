import gc
import json
import os
import socket
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from curl_cffi.requests import Session
from hypothesis import settings
from support import ROOT, OutsideHostError

import cvarport
from cvarport.cli.main import OBJECTS_BETWEEN_COLLECTIONS, main
from cvarport.reports.registry import COMMANDS, Command
from cvarport.studies.workers import one_thread

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The quick files of ``market`` come last, so that neither worker is left with a slow one at the end."""
    items.sort(key=lambda item: item.path.parent.name == "market")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """Python's sockets cannot see libcurl, which yfinance uses, so both are guarded."""
    real_connect, real_request = socket.socket.connect, Session.request

    def connect(self, address):
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
            raise OutsideHostError(address)
        return real_connect(self, address)

    def request(self, method, url, **options):
        if not url.startswith("http://127.0.0.1:"):
            raise OutsideHostError(url)
        return real_request(self, method, url, **options | {"allow_redirects": False, "proxies": {"all": ""}})

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(Session, "request", request)
    monkeypatch.setenv("CVARPORT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CVARPORT_DEBUG", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def single_threaded():
    with one_thread():
        yield


@pytest.fixture(autouse=True, scope="session")
def rare_collections():
    """As in the command's own process. Freezing objects too would stop graphs/inference.py from doing so."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


@pytest.fixture(autouse=True, scope="session")
def checkout_in_subprocesses():
    """An installed copy may be stale, and would compile its own kernels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        yield


def leave_workbook_and_page_blank(patch):
    load, blank = Command.load, {"sheets": lambda *_: None, "charts": lambda _: {}}
    patch.setattr(Command, "load", lambda command: load(command)._replace(**blank))
    patch.setattr("cvarport.reports.output.page_html", lambda *_: "")


@pytest.fixture
def cli(capsys):
    """With `tables_only` the workbook and the page are blank, which is quicker."""

    def run(*arguments, tables_only=False, full=True):
        if full and arguments and arguments[0] in COMMANDS:
            arguments = (arguments[0], "--full", *arguments[1:])
        with pytest.MonkeyPatch.context() as patch:
            if tables_only:
                leave_workbook_and_page_blank(patch)
            status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=" ".join(out.split()), err=err, lines=out.splitlines())

    return run


_SHARED = os.environ.get("CVARPORT_SHARED") and Path(os.environ["CVARPORT_SHARED"]).resolve()


@pytest.fixture(scope="session")
def shared():
    if not _SHARED:
        pytest.skip("needs vendors' prices, which cannot be distributed: set CVARPORT_SHARED to their folder")
    return _SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return json.loads((shared / "reference/values.json").read_text())


@pytest.fixture(scope="session")
def returns19(shared):
    return pd.read_csv(shared / "reference/returns19.csv.gz", index_col=0, parse_dates=True)


@pytest.fixture(scope="session")
def panel(shared):
    def read(name):
        volumes = shared / f"data/{name}_volume.csv.gz"
        return cvarport.read_prices(shared / f"data/{name}_close.csv.gz", volumes if volumes.exists() else None)

    return read


@pytest.fixture(scope="session")
def demo():
    return cvarport.load_prices(universe="demo")


@pytest.fixture(scope="session")
def demo_study(demo):
    return cvarport.compare(demo)
