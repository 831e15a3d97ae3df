"""Edit chains and offsets from the viewport."""

from bpy import props
from bpy.types import Context, Object

from ..core.errors import listing
from ..properties.matching_store import plays_many_clips
from ..properties.stack import stack_of
from ..properties.stack_types import Stack
from ..services.stack import chain_edit
from ..services.stack.edit import active_item
from ..services.stack.lifecycle import add_same_names
from .base import StackOperator


class _OnChain(StackOperator):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if active_item(stack, "chain") else "Select a chain in the list first"


class POSEWRIGHT_OT_chain_select(StackOperator):
    bl_idname = "posewright.chain_select"
    bl_label = "Select Chain"
    bl_description = "Select this chain. The source's bones are shown above the character's"
    bl_options = {"UNDO", "INTERNAL"}

    index: props.IntProperty(name="Chain", description="Its place in the list", min=0)

    def run(self, context: Context, target: Object) -> None:
        stack_of(target).active_chain = self.index


class POSEWRIGHT_OT_chain_from_selection(_OnChain):
    bl_idname = "posewright.chain_from_selection"
    bl_label = "Use Selected Bones"
    bl_description = (
        "Run the chain from the highest to the lowest of this armature's bones "
        "that are selected in Pose Mode"
    )

    side: props.EnumProperty(
        name="Armature",
        items=[
            ("TARGET", "Character", "Fill in the character's bones"),
            ("SOURCE", "Source", "Fill in the source's bones"),
        ],
    )

    def run(self, context: Context, target: Object) -> None:
        chain_edit.fill_from_selection(target, self.side.lower())


class POSEWRIGHT_OT_chain_mirror(_OnChain):
    bl_idname = "posewright.chain_mirror"
    bl_label = "Mirror Chain"
    bl_description = "Copy the selected chain's bones and settings to the other side of the body"

    def run(self, context: Context, target: Object) -> None:
        self.report({"INFO"}, f"Mirrored to '{chain_edit.mirror_chain(target)}'")


class POSEWRIGHT_OT_offset_from_pose(StackOperator):
    bl_idname = "posewright.offset_from_pose"
    bl_label = "Offset from Pose"
    bl_description = (
        "Rotate bones in Pose Mode, without keying them, and then press this "
        "to add the same rotation on every frame"
    )

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.result and stack.retargets else "Retarget first"

    def run(self, context: Context, target: Object) -> None:
        bones, warnings = chain_edit.offsets_from_pose(target)
        self.report({"INFO"}, f"Offset {listing(bones, 3)}")
        for warning in warnings:
            self.report({"WARNING"}, warning)


class POSEWRIGHT_OT_chains_same_names(StackOperator):
    bl_idname = "posewright.chains_same_names"
    bl_label = "Add Same Names"
    bl_description = (
        "Add chains for the other bones that both armatures have by name, such as props, "
        "a jaw or a cape"
    )

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if plays_many_clips(stack):
            return "This is for a single clip. Retarget one, and its chains then apply to all"
        return None if stack.result and stack.retargets else "Retarget first"

    def run(self, context: Context, target: Object) -> None:
        if added := add_same_names(target):
            self.report({"INFO"}, f"Added {listing(added, 5)}")
        else:
            self.report({"INFO"}, "The two armatures have no other bones of the same name")


class POSEWRIGHT_OT_part_chain(StackOperator):
    bl_idname = "posewright.part_chain"
    bl_label = "Choose Chain"
    bl_description = "Take this chain from the source, or leave it to the character's action"
    bl_options = {"UNDO", "INTERNAL"}

    chain: props.StringProperty(name="Chain", description="Its name")

    def run(self, context: Context, target: Object) -> None:
        chain_edit.toggle_part_chain(target, self.chain)


CLASSES = (
    POSEWRIGHT_OT_chains_same_names,
    POSEWRIGHT_OT_part_chain,
    POSEWRIGHT_OT_chain_select,
    POSEWRIGHT_OT_chain_from_selection,
    POSEWRIGHT_OT_chain_mirror,
    POSEWRIGHT_OT_offset_from_pose,
)
