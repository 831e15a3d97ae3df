"""The Reduce Keys button."""

from bpy.types import Context, Object

from ..core.reduce.settings import ReduceSettings
from ..properties import declared
from ..properties.stack_types import Stack
from ..services.reduce.action import reduce_action, unavailable_reason
from .base import StackOperator


def _no_update(operator: object, context: Context) -> None:
    """Do nothing, since the redo panel itself runs the operator again."""


class POSEWRIGHT_OT_reduce_keys(StackOperator):
    """Turn a key on every frame into a few Bezier keys, in a copy of the action"""

    bl_idname = "posewright.reduce_keys"
    bl_label = "Reduce Keys"
    __annotations__ = declared.properties_of(ReduceSettings, lambda _: _no_update)

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return unavailable_reason(stack.id_data)

    def run(self, context: Context, target: Object) -> None:
        report = reduce_action(target, declared.read(ReduceSettings, self))
        self.report({"INFO"}, report.summary())
        for warning in report.warnings:
            self.report({"WARNING"}, warning)


CLASSES = (POSEWRIGHT_OT_reduce_keys,)
