"""Blender data that is apart from the open file."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy


@contextmanager
def temp_data() -> Iterator[Any]:
    """Give empty data for the block, as `bpy.data.temp_data` does, but safe to keep a name for."""
    context: Any = bpy.data.temp_data()
    with context as data:
        # Blender 4 does not count the context's own reference, so the object is freed twice. That
        # crashes once an error's traceback has kept it for the garbage collector.
        named_once = object()
        if sys.getrefcount(data) == sys.getrefcount(named_once):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(data))
        yield data
