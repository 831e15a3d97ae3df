"""The clips of a sequence, stored as `Object.posewright.sequence`."""

from bpy import props

from .declared import overridable_group as group

Sequence = group("sequence", on=props.BoolProperty(options={"HIDDEN"}))

CLASSES = (Sequence,)
