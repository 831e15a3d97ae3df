"""Tell the layer above when a user changes one of the stack's properties."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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


def set_undoably(undo: ExitStack, owner: object, **values: object) -> None:
    """Set a stack's properties with no update, and have `undo` put them back."""

    def put(name: str, value: object) -> None:
        with suppress_updates():
            setattr(owner, name, value)

    for name, value in values.items():
        undo.callback(put, name, getattr(owner, name))
        put(name, value)


def keep_first_look(stack: Any) -> None:
    """On a stack of the first release, turn down the warps that it did not have."""
    if stack.version == 1:
        for group, name in ((stack.orientation, "lean"), (stack.slope, "shorten_steps")):
            if not group.is_property_set(name):
                with suppress_updates():
                    setattr(group, name, 0.0)


def bring_up_to_date(stack: Any) -> None:
    """Migrate a stack to this release's format, which an earlier release will then refuse."""
    keep_first_look(stack)
    stack.version = FORMAT_VERSION


def updates_suppressed() -> bool:
    return bool(_suppressed)


def on_change(
    setting: str = "", tell: bool = True, **values: Any
) -> Callable[[Any, Context], None]:
    """Make an update callback that gives the stack these values, and may tell the listeners."""

    def update(self: Any, _context: Context) -> None:
        obj = self.id_data
        if _suppressed or obj.posewright.version > FORMAT_VERSION:
            return
        with suppress_updates():
            bring_up_to_date(obj.posewright)
            for name, value in values.items():
                setattr(obj.posewright, name, value)
        for listener in listeners if tell else ():
            listener(obj, setting)

    return update


def noting_errors(name: str, update: Callable[[Any, Context], None]) -> Callable[..., None]:
    """Wrap the update callback of property `name`, to note any new error as caused by it."""

    def noted(self: Any, context: Context) -> None:
        stack = self.id_data.posewright
        if _suppressed or stack.version > FORMAT_VERSION:
            update(self, context)
            return
        if stack.error and stack.result is None:  # no run will tell whether it still stands
            stack.error = ""
        path, before = self.path_from_id(name), stack.error  # the update may remove a list's row
        causes = _causes(stack) if before else {}
        update(self, context)
        if stack.error not in ("", before):
            # An error that shows again once a later one is mended keeps its first cause.
            others = {error: cause for error, cause in causes.items() if cause != path}
            stack.error_causes = json.dumps({stack.error: path} | others)

    return noted


def error_cause(stack: Any) -> str:
    """Return the data path, from the object, of the property whose edit left the stack's error.

    It is empty if there is no error, or if something else caused it.
    """
    return _causes(stack).get(stack.error, "") if stack.error else ""


def _causes(stack: Any) -> dict[str, str]:
    return dict(json.loads(stack.error_causes or "{}"))
