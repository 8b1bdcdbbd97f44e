import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT


@pytest.fixture
def old_python(tmp_path):
    """An interpreter that reports version 3.9, beside a copy of the Makefile."""
    for name in ("Makefile", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    path = tmp_path / "old-python"
    path.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -c "import sys; sys.version_info = (3, 9, 6); $2"\n'
    )
    path.chmod(0o755)
    return path


def run_make(target, python, directory):
    command = ["make", target, f"PYTHON={python}"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("target", "version"), [("environment", "3.11"), ("newest-environment", "3.13")]
)
def test_old_python_is_rejected(target, version, old_python, tmp_path):
    process = run_make(target, old_python, tmp_path)
    assert process.returncode and f"Python {version} or later" in process.stderr
    assert not list(tmp_path.glob(".venv*"))


def test_environment_with_old_python_is_recreated(old_python, tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").symlink_to(old_python)
    assert run_make("environment", sys.executable, tmp_path).returncode == 0
    assert not (tmp_path / ".venv/bin/python").samefile(old_python)
