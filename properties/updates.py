"""Tell the layer above when a user changes one of the stack's properties."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bpy.types import Context, Object

FORMAT_VERSION = 2

# Called with the object, and a declared setting's name, when a user makes a change.
# The layer above fills it.
listeners: list[Callable[[Object, str], None]] = []
_suppressed: list[None] = []


@contextmanager
def suppress_updates() -> Iterator[None]:
    """Change settings without it counting as the user's edit."""
    _suppressed.append(None)
    try:
        yield
    finally:
        _suppressed.pop()


def updates_suppressed() -> bool:
    return bool(_suppressed)


def on_change(setting: str = "", **values: Any) -> Callable[[Any, Context], None]:
    """Make an update callback that gives the stack these values, and tells the listeners."""

    def update(self: Any, _context: Context) -> None:
        obj = self.id_data
        if _suppressed or obj.posewright.version > FORMAT_VERSION:
            return
        with suppress_updates():
            for name, value in {"version": FORMAT_VERSION, **values}.items():
                setattr(obj.posewright, name, value)
        for listener in listeners:
            listener(obj, setting)

    return update
