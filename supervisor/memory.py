"""Keeps the supervisor's memory shared with its children. A child gets a copy of each page that it writes."""

import ctypes
import functools
import gc

# Block sizes, largest first, and how many bytes are allocated in each. Together they cover the gaps.
_FILLING = ((4000, 200_000), (1000, 200_000), (250, 200_000), (120, 200_000), (56, 200_000), (24, 400_000))


def prepare_to_fork() -> None:
    _fill_heap_gaps()
    # The collector would otherwise write to every inherited object.
    gc.freeze()
    # Collect less often. A batch's objects are freed when it ends, and the default would scan them several
    # times first.
    gc.set_threshold(10_000)


@functools.cache
def _fill_heap_gaps() -> None:
    """Importing leaves small gaps all over the C heap, which Python's own allocator never uses.

    In a child, SQLite and libuv would put their many small blocks there, and copy a page for each: about 2 MB
    in every process. These blocks are never freed, so that a child's blocks lie together on new pages.
    """
    allocate = ctypes.pythonapi.PyMem_RawMalloc
    for size, total in _FILLING:
        for _ in range(total // size):
            allocate(ctypes.c_size_t(size))
