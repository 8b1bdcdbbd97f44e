import psutil
import pytest

from splitlab import SplitlabError
from splitlab.core.utils import memory

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="cgroups exist only on Linux")
GB = 10**9
V1_LIMIT_FILE, V1_UNLIMITED = "memory.limit_in_bytes", 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 5 * GB, "memory.stat": "anon 4900000000\nfile 99999999"}),
        (
            "0::/jobs/mine",
            {
                "jobs/mine/memory.max": "max",
                "jobs/memory.max": 5 * GB,
                "jobs/memory.stat": "anon 4900000000",
            },
        ),
        (
            "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/",
            {
                f"memory/{V1_LIMIT_FILE}": 5 * GB,
                "memory/memory.stat": "rss 1\ntotal_rss 4900000000",
            },
        ),
        (
            "4:memory:/slurm/job:7",
            {
                f"memory/{V1_LIMIT_FILE}": V1_UNLIMITED,
                f"memory/slurm/job:7/{V1_LIMIT_FILE}": 5 * GB,
                "memory/slurm/job:7/memory.stat": "total_rss 4900000000",
                f"memory/slurm/other/{V1_LIMIT_FILE}": 1,
            },
        ),
    ],
    ids=["v2 container", "v2 parent", "v1 container", "v1 batch job"],
)
def test_cgroup_limit_bounds_available_memory(membership, files, tmp_path, monkeypatch):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    assert memory.get_available_memory() == GB // 10
    with pytest.raises(SplitlabError, match=r"0\.1 GB is free"):
        memory.check_memory(10**6, 100, 2)
