import os
from pathlib import Path

import fins_rs as fins
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=int(os.environ.get("FINS_EXAMPLES", "100")),
    derandomize="FINS_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def case_data():
    if "FINS_CASE_DATA" not in os.environ:
        pytest.skip("FINS_CASE_DATA does not name the folder of published data")
    return Path(os.environ["FINS_CASE_DATA"])


@pytest.fixture
def restore_machine():
    yield
    fins.set_threads(None)
    fins._core.step_down_cpu(0)


@pytest.fixture
def cli(capsysbinary):
    """Runs the command line, and returns its status, output and errors."""
    from fins_rs.cli import main

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsysbinary.readouterr()
        return status, out.decode(), err.decode()

    return run
