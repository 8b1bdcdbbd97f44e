import json

import pytest
from hypothesis import HealthCheck, settings

from splitlab.core.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def run_command(capsys):
    """Run the `splitlab` command in this process, and return its status, stdout and stderr."""

    def run_command(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return run_command


@pytest.fixture
def run_json(run_command):
    """Run the command with `--json`, assert that it succeeds, and return the parsed output."""

    def run_json(*args):
        status, stdout, stderr = run_command(*args, "--json")
        assert (status, stderr) == (0, "")
        return json.loads(stdout, parse_constant=pytest.fail)

    return run_json
