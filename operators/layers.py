"""Add, choose, mute, weigh and remove the layers above a result."""

from bpy import props
from bpy.types import Context, Object

from .. import api
from ..bridge.anim import sampling
from ..core.errors import listing
from ..properties.follow import is_following
from ..properties.stack_types import Stack
from ..services.layers import edit
from ..services.layers.layout import layout_of
from .base import StackOperator


class POSEWRIGHT_OT_layer_add(StackOperator):
    bl_idname = "posewright.layer_add"
    bl_label = "Add Layer"
    bl_description = "Key on top of the motion, which goes on updating underneath"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if is_following(stack.id_data):
            return "A layer needs a whole clip under it. Bake the follower first"
        if stack.result is None and sampling.frame_range(stack.id_data) is None:
            return "Retarget or animate the character first"
        return None

    def run(self, context: Context, target: Object) -> None:
        api.add_layer(target)


class LayerOperator(StackOperator):
    index: props.IntProperty(
        name="Layer",
        description="Its place from the bottom, counted from 0; -1 is the top layer",
        default=-1,
        options={"HIDDEN", "SKIP_SAVE"},
    )

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if layout_of(stack.id_data, stack.result) else "Add a layer first"


class POSEWRIGHT_OT_layer_key(LayerOperator):
    bl_idname = "posewright.layer_key"
    bl_label = "Key This Layer"
    bl_description = "Bring this layer to the top, where it gets the keys that you insert"

    def run(self, context: Context, target: Object) -> None:
        edit.key_layer(target, self.index)


class POSEWRIGHT_OT_layer_mute(LayerOperator):
    bl_idname = "posewright.layer_mute"
    bl_label = "Mute Layer"
    bl_description = "Switch this layer off or on"

    mute: props.BoolProperty(name="Mute", description="Play without this layer", default=True)

    def run(self, context: Context, target: Object) -> None:
        edit.mute_layer(target, self.index, self.mute)


class POSEWRIGHT_OT_layer_weight(LayerOperator):
    bl_idname = "posewright.layer_weight"
    bl_label = "Set Weight"
    bl_description = "Give this layer a weight, in place of the fades of its NLA strips"

    weight: props.FloatProperty(
        name="Weight",
        description="How much of the layer is played",
        default=1.0,
        min=0.0,
        max=1.0,
        subtype="FACTOR",
    )

    def run(self, context: Context, target: Object) -> None:
        edit.weigh_layer(target, self.index, self.weight)


class POSEWRIGHT_OT_layer_remove(LayerOperator):
    bl_idname = "posewright.layer_remove"
    bl_label = "Remove Layer"
    bl_description = "Take this layer off. If it has keys, its action stays in the file"

    def run(self, context: Context, target: Object) -> None:
        if kept := edit.remove_layer(target, self.index):
            self.report({"INFO"}, f"Kept the action {listing([each.name for each in kept], 3)}")


CLASSES = (
    POSEWRIGHT_OT_layer_add,
    POSEWRIGHT_OT_layer_key,
    POSEWRIGHT_OT_layer_mute,
    POSEWRIGHT_OT_layer_weight,
    POSEWRIGHT_OT_layer_remove,
)
