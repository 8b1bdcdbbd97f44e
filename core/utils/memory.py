"""Rejecting a job that cannot fit in memory, before it allocates."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from .validation import SplitlabError

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller, which cgroup v2 leaves unnamed: the file of the limit, and the statistic of the
# memory that dropping the page cache cannot free.
_CONTROLLERS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def check_memory(row_count: int, n_features: int, n_classes: int) -> None:
    """Raise a SplitlabError if cross-validation on a matrix of this shape would exhaust memory."""
    # The float32 matrix, copies of the test rows, and class probabilities in each fold's leaves.
    required = row_count * (6 * n_features + 48 * n_classes)
    if required > (available := get_available_memory()):
        raise SplitlabError(
            f"{row_count:,} rows by {n_features:,} encoded columns need about "
            f"{required / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is free. Drop "
            "columns with many categories, or use a sample of the rows."
        )


def get_available_memory() -> int:
    """Return the bytes that this process can still allocate, within its rlimits and cgroups."""
    process = psutil.Process()
    bounds = [psutil.virtual_memory().available]
    if psutil.LINUX:
        usage = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (soft_limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                bounds.append(soft_limit - used)
        bounds.extend(limit - max(used, usage.rss) for limit, used in _read_cgroup_limits())
    return max(min(bounds), 0)


def _read_cgroup_limits() -> Iterator[tuple[int, int]]:
    """Yield the limit and usage in bytes of each enclosing cgroup: container, service or job."""
    for line in _read_text_or_empty(_CGROUP_MEMBERSHIP).splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CONTROLLERS:
            continue
        limit_file, statistic = _CONTROLLERS[controller]
        # A container mounts its own cgroup as the root, but lists it under the host's path.
        cgroup = Path(path.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            directory = _CGROUP_ROOT / controller / ancestor
            if (limit := _read_text_or_empty(directory / limit_file)).isdigit():
                lines = _read_text_or_empty(directory / "memory.stat").splitlines()
                yield int(limit), int(dict(map(str.split, lines)).get(statistic, 0))


def _read_text_or_empty(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
