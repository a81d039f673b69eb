"""Fixtures for the tests that drive the `plumb` command."""

import os

import pytest
from support.command import SHARED, Plumb
from support.installed import install

# These libraries report usage to their vendors as they load, which happens after this file is read.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


# What `make test` does not install. With $PLUMB_TESTS_NEED_ALL, a skip for any other reason is a failure.
OPTIONAL = [
    "../shared",
    "Git checkout",
    "chromium",
    "dataset-fashion-mnist",
    "benchmark",
    "instruction sets",
    "not built here",
]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("PLUMB_TESTS_NEED_ALL"):
        reason = report.longrepr[2]
        if not any(optional in reason for optional in OPTIONAL):
            report.outcome, report.longrepr = "failed", f"{reason}, but `make test` installs that"
    return report


@pytest.fixture
def plumb(tmp_path):
    command = Plumb(tmp_path)
    if not command.program.is_file():
        pytest.fail(f"{command.program} is missing: run `make` first")
    return command


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, cases and media that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the test data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """A folder where the build is installed."""
    return install(tmp_path_factory.mktemp("installed") / "prefix")
