"""Show how far long work has come, at the mouse pointer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import bpy


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share that is done, from 0 to 1."""
    manager = bpy.context.window_manager
    manager.progress_begin(0.0, 1.0)
    try:
        yield manager.progress_update
    finally:
        manager.progress_end()
