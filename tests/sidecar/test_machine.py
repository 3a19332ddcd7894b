import pytest

from sidecar.errors import Problem
from sidecar.machine import Machine, parse_memory

HOST = Machine(memory=8192, cores=4)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/b/cpu.max": "max 100000"}, HOST),
        ("0::/a/b", {"a/memory.max": "536870912", "a/b/cpu.max": "50000 100000"}, (512, 0.5)),
        ("0::/", {"memory.max": "1073741824"}, (1024, 4)),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "9"},
            HOST,
        ),
        (
            "4:memory:/docker/1\n3:cpu:/docker/1",
            {
                "memory/memory.limit_in_bytes": "268435456",
                "cpu/cpu.cfs_quota_us": "200000",
                "cpu/cpu.cfs_period_us": "100000",
            },
            (256, 2),
        ),
    ],
)
def test_a_container_limits_the_machine(tmp_path, membership, files, expected):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert HOST.within(membership, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "mebibytes"),
    [
        ("230MiB", 230),
        ("230 mib", 230),
        ("230M", 230),
        ("1.5Gi", 1536),
        ("1GB", 1e9 / 2**20),
        ("25%", 2048),
        ("0.5", 4096),
    ],
)
def test_sizes(text, mebibytes):
    assert parse_memory(text, "--size", HOST) == mebibytes


@pytest.mark.parametrize("text", ["230", "", "0MiB", "-1GB", "nan", "150%", "1,5GB"])
def test_a_size_that_is_unclear_names_its_flag(text):
    with pytest.raises(Problem, match=r"--size.*230MiB"):
        parse_memory(text, "--size", HOST)
