"""The command as a process: closed and full streams, signals, encodings and paths with spaces."""

import errno
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from splitlab.core.cli.main import main
from tests.helpers import DATA_DIRECTORY, ROOT

CRICKET = [
    str(DATA_DIRECTORY / "cricket.csv"),
    "--target",
    "play",
    "--folds",
    "2",
    "--repeats",
    "1",
]
ENTRY_POINT = "import sys; from splitlab.core.cli.main import main; sys.exit(main())"


@pytest.fixture
def run_process(tmp_path):
    """Run the entry point after `setup_code`, from a copy in a directory whose name has a space."""
    package = tmp_path / "My Programs" / "splitlab"
    shutil.copytree(ROOT / "core", package / "core", ignore=shutil.ignore_patterns("*.pyc.*"))
    shutil.copy(ROOT / "__init__.py", package)

    def run_process(*args, setup_code="", stdout=subprocess.PIPE):
        command = [sys.executable, "-c", f"{setup_code}\n{ENTRY_POINT}", *map(str, args)]
        process = subprocess.run(
            command, cwd=package.parent, stdout=stdout, stderr=subprocess.PIPE, text=True
        )
        return process.returncode, process.stdout, process.stderr

    return run_process


def test_files_are_written_when_stdout_pipe_is_closed(run_process, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    report = tmp_path / "r.html"
    status, _, stderr = run_process("compare", *CRICKET, "--report", report, stdout=writer)
    os.close(writer)
    assert (status, stderr) == (141, "")
    assert report.read_text("utf-8").rstrip().endswith("</html>")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_stdout_on_full_disk_gives_one_line_error(run_process):
    with Path("/dev/full").open("w") as device:
        status, _, stderr = run_process("inspect", CRICKET[0], stdout=device)
    assert (status, stderr) == (2, "Cannot print the result: No space left on device.\n")


def test_closed_pipe_on_windows_prints_no_error(tmp_path, monkeypatch, capsys):
    def raise_einval(text):
        if text:
            raise OSError(errno.EINVAL, "Invalid argument")

    with (tmp_path / "out").open("w") as stream:
        stream.write = raise_einval
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(["inspect", CRICKET[0]]) == 141
    assert capsys.readouterr().err == ""


def test_sigint_during_imports_exits_with_130(run_process):
    setup_code = """
import signal, sys
def raise_sigint(event, args):
    if event == "import" and args[0] == "numpy":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(raise_sigint)
"""
    assert run_process("compare", *CRICKET, setup_code=setup_code) == (130, "", "Cancelled.\n")


def test_dashboard_runs_in_process_from_path_with_space(run_process, tmp_path):
    programs = tmp_path / "My Programs"
    (programs / "streamlit.py").write_text("import sys; print(*sys.argv[1:], sep='|'); sys.exit(7)")
    emulate_windows = "import os; del os.execv, os.execve, os.fork"
    status, stdout, _ = run_process("--theme.font", "Open Sans", setup_code=emulate_windows)
    assert (status, stdout) == (7, f"run|{programs / 'splitlab/app.py'}|--theme.font|Open Sans\n")


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "cp932", "ascii"])
def test_unencodable_characters_are_replaced_or_escaped(encoding, tmp_path, monkeypatch):
    rows = "".join(f"{index},{index % 3},{'ab'[index > 9]}\n" for index in range(20))
    (tmp_path / "t.csv").write_text(f"x,키,y\n{rows}", encoding="utf-8")
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    assert main(["gain", str(tmp_path / "t.csv"), "--target", "y"]) == 0
    text = stream.buffer.getvalue().decode(encoding).replace("≤", "<=")
    assert "x <= 9.5" in text and "\\ud0a4" in text
    zoo = str(DATA_DIRECTORY / "zoo.csv")
    assert main(["compare", zoo, "--target", "type", "--folds", "2", "--repeats", "1"]) == 0
    assert "\\u" not in stream.buffer.getvalue().decode(encoding).replace("\\ud0a4", "")


def test_inspect_and_gain_do_not_import_scikit_learn():
    program = """
import sys
from splitlab.core.cli.main import main
for args in (["inspect"], ["gain", "--target", "play"]):
    assert main([*args, "data/cricket.csv"]) == 0
assert "sklearn" not in sys.modules
"""
    command = [sys.executable, "-c", program]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
