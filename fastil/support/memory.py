"""Refusing, before any work is done, an array that cannot fit in memory."""

import contextlib
import functools
import math
import mmap
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_ALWAYS_FITS = 1 << 26
_PROCESS = Path("/proc/self")
_GROUPS = Path("/sys/fs/cgroup")


def _limit_files() -> Iterator[Path]:
    """Where a container or a batch scheduler caps this process: in its group, or one above it."""
    with contextlib.suppress(OSError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:
                    yield _GROUPS / folder / "memory.max"
                elif controllers == "memory":
                    yield _GROUPS / "memory" / folder / "memory.limit_in_bytes"


def _held() -> int:
    """The resident bytes that are not a file's, and so cannot be dropped. 0 where unknown."""
    try:
        _, resident, shared, *_ = map(int, (_PROCESS / "statm").read_text().split())
    except OSError:
        return 0
    return (resident - shared) * mmap.PAGESIZE


@functools.lru_cache(maxsize=1)
def _capacity(second: int) -> int:
    """The most bytes that this process could hold. Finding out is slow, so it is kept a second."""
    limits = [sys.maxsize]
    with contextlib.suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _limit_files():
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


def fits(size: int) -> bool:
    """Whether `size` bytes can be had."""
    if size <= _ALWAYS_FITS:
        return True
    if size > _capacity(int(time.monotonic())) - _held():
        return False
    try:
        # Touches no page, so it is instant, yet it meets any cap on the address space.
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True


def ensure_room(shape: tuple[int, ...], what: str, advice: str, item_size: int = 8) -> None:
    """Raise MemoryError, with the size and `advice`, unless an array of `shape` fits."""
    size = math.prod(shape) * item_size
    if not fits(size):
        raise MemoryError(
            f"{what}: an array of shape {shape} needs {size / 1e9:,.2f} GB, more than this "
            f"process can have. {advice}"
        )
