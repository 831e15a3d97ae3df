"""An action and the armature that plays it, as a row of a sequence or a library stores them."""

from collections.abc import Callable
from typing import Any

from bpy import props
from bpy.types import Action, Context, Object

from .updates import updates_suppressed

Update = Callable[[Any, Context], None]


def _is_other_armature(self: Any, obj: Object) -> bool:
    return bool(obj.type == "ARMATURE" and obj != self.id_data)


def _is_no_result(self: Any, action: Action) -> bool:
    return bool(action != self.id_data.posewright.result)


def armature_properties(description: str, changed: Update) -> dict[str, Any]:
    """Declare `armature`, which is left empty for the character, and `own`, which says so."""

    def update(self: Any, context: Context) -> None:
        if not updates_suppressed():
            self.own = self.armature is None
        changed(self, context)

    armature = props.PointerProperty(
        type=Object,
        name="Armature",
        description=description,
        poll=_is_other_armature,
        update=update,
    )
    # Without `own`, an empty armature is one that has been deleted.
    return {"armature": armature, "own": props.BoolProperty(options={"HIDDEN"})}


def action_property(description: str, changed: Update) -> Any:
    """Declare a pointer to any action but the stack's own result."""
    return props.PointerProperty(
        type=Action, name="Action", description=description, poll=_is_no_result, update=changed
    )


def read_armature(item: Any) -> Object | None:
    """Return a row's armature, which may be the character, or None if it was deleted."""
    armature: Object | None = item.armature or (item.id_data if item.own else None)
    return armature


def write_armature(item: Any, armature: Object | None) -> None:
    """Store a row's armature. Call it while updates are suppressed."""
    item.own = armature == item.id_data
    item.armature = None if item.own else armature
