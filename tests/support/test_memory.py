import mmap

import pytest

from fastil.support import memory

MEGABYTE = 1 << 20


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files in which Linux describes a process and its control groups."""
    monkeypatch.setattr(memory, "_PROCESS", tmp_path / "process")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path / "groups")

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        memory._capacity.cache_clear()

    yield write
    memory._capacity.cache_clear()


@pytest.mark.parametrize(
    ("groups", "limit"),
    [
        ("0::/", "memory.max"),
        ("0::/job/task", "job/memory.max"),
        ("5:cpu:/other\n4:memory:/job/task", "memory/job/task/memory.limit_in_bytes"),
        ("4:memory:/seen/from/the/host", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_cap_of_any_enclosing_group_counts(system, groups, limit):
    system({"process/cgroup": groups, "groups/job/task/memory.max": "max"})
    system({f"groups/{limit}": 100 * MEGABYTE})
    assert memory.fits(99 * MEGABYTE)
    assert not memory.fits(101 * MEGABYTE)


def test_what_the_process_holds_counts_unless_it_is_a_mapped_file(system):
    pages = MEGABYTE // mmap.PAGESIZE
    system({"process/cgroup": "0::/", "groups/memory.max": 200 * MEGABYTE})
    system({"process/statm": f"{999 * pages} {150 * pages} {50 * pages} 1 0 1 0"})
    assert memory.fits(99 * MEGABYTE)
    assert not memory.fits(101 * MEGABYTE)


def test_a_system_without_those_files_still_refuses_the_impossible(system):
    assert memory.fits(100 * MEGABYTE)
    with pytest.raises(
        MemoryError, match=r"^rows: .* needs 4,000,000,000,000\.00 GB.* Ask less\.$"
    ):
        memory.ensure_room((10**12, 10**9), "rows", "Ask less.", item_size=4)
