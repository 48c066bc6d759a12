"""Having the system provide a large new array's pages before a sweep writes to them.

It clears each page at the first write. In a sweep, threads would meet on the same huge page and
each clear a copy, the clearing would empty their caches, and Ctrl-C would have to wait for it.
"""

from fastil.kernels import driver
from fastil.kernels.buffers import Floats, Integers
from fastil.kernels.compiler import kernel
from fastil.kernels.schedule import next_task

# Smaller arrays often get memory that was in use before.
NEW_ITEMS = 1 << 22
PAGES_PER_STEP = 1 << 16
_PAGE_ITEMS = 512


@kernel
def _touch(plan: Integers, worker: int, items: Floats, pages: int) -> None:
    """A step has so many `pages`."""
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        end = min((step * pages + high) * _PAGE_ITEMS, len(items))
        for index in range((step * pages + low) * _PAGE_ITEMS, end, _PAGE_ITEMS):
            items[index] = 0.0


def paged(array: Floats) -> Floats:
    """The same array, which must be new from `empty` or `zeros`."""
    if array.size >= NEW_ITEMS:
        count = -(-array.size // _PAGE_ITEMS)
        steps = -(-count // PAGES_PER_STEP)
        pages = -(-count // steps)
        driver.run(_touch, (array.ravel(), pages), pages, 4 * pages * _PAGE_ITEMS, steps)
    return array
