import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from splitlab import SplitlabError
from splitlab.core.utils.files import check_output_paths, write_atomically
from tests.helpers import DATA_DIRECTORY

COMPARE_ARGS = ("compare", DATA_DIRECTORY / "cricket.csv", "--target", "play", "--repeats", 1)


def patch_fsync(first_failing_call, error, monkeypatch):
    """Make `os.fsync` raise `error` from its call number `first_failing_call` on."""
    calls = []

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) >= first_failing_call:
            raise error

    monkeypatch.setattr(os, "fsync", fsync)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("first_failing_call", [1, 2])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "Full"), KeyboardInterrupt()])
def test_failed_write_changes_no_file(first_failing_call, error, tmp_path, monkeypatch):
    (tmp_path / "old").write_bytes(b"before")
    patch_fsync(first_failing_call, error, monkeypatch)
    with pytest.raises(SplitlabError if isinstance(error, OSError) else KeyboardInterrupt):
        write_atomically({tmp_path / "old": b"after", tmp_path / "new": b"after"})
    assert read_files(tmp_path) == {"old": b"before"}


def test_symlinks_permissions_and_pipes_are_preserved(tmp_path):
    private, link, pipe, new, reference = (tmp_path / name for name in "abcde")
    private.touch(mode=0o600)
    reference.touch()
    link.symlink_to(private)
    os.mkfifo(pipe)
    check_output_paths([link, pipe, new])
    with ThreadPoolExecutor(1) as reader:
        piped = reader.submit(pipe.read_bytes)
        write_atomically({link: b"1", pipe: b"2", new: b"3"})
    assert (private.read_bytes(), piped.result(), new.read_bytes()) == (b"1", b"2", b"3")
    assert link.is_symlink() and pipe.is_fifo() and stat.S_IMODE(private.stat().st_mode) == 0o600
    assert new.stat().st_mode == reference.stat().st_mode


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["."], "existing directory"),
        (["table/r"], "existing directory"),
        (["x" * 300], "too long"),
        (["link"], "it is an input"),
        (["dangling"], "No such file"),
        (["r", "./r"], "same path"),
    ],
)
def test_invalid_output_path_is_rejected(names, message, tmp_path):
    (tmp_path / "table").touch()
    (tmp_path / "link").hardlink_to(tmp_path / "table")
    (tmp_path / "dangling").symlink_to(tmp_path / "missing/r")
    with pytest.raises(SplitlabError, match=message):
        check_output_paths([tmp_path / name for name in names], inputs=[tmp_path / "table"])


def test_full_disk_is_detected_before_reading(tmp_path, run_command, monkeypatch):
    patch_fsync(1, OSError(errno.ENOSPC, "No space left"), monkeypatch)
    monkeypatch.setattr("splitlab.core.cli.commands.read_table", pytest.fail)
    status, stdout, stderr = run_command(*COMPARE_ARGS, "--script", tmp_path / "s.py")
    assert (status, stdout, read_files(tmp_path)) == (2, "", {}) and "No space left" in stderr


def test_failed_write_keeps_old_file_and_prints_result(tmp_path, run_command, monkeypatch):
    (tmp_path / "s.py").write_bytes(b"before")
    patch_fsync(2, OSError(errno.ENOSPC, "No space left"), monkeypatch)
    status, stdout, stderr = run_command(*COMPARE_ARGS, "--script", tmp_path / "s.py")
    assert (status, stderr.count("\n"), read_files(tmp_path)) == (2, 1, {"s.py": b"before"})
    assert "No space left" in stderr and "95% interval" in stdout
