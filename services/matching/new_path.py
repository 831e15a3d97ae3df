"""Give a character a curve to walk along, for the user to shape."""

import numpy as np
from bpy.types import Object

from ...bridge.controls.rig_reader import read_body
from ...bridge.scene import builders
from ...core.math import quat
from ...core.rig.body.find import find_body
from ..stack.bake import editable_stack

# In leg lengths, for a body that faces -Y: ahead, and then round to its left.
_WAY = np.array([[0.0, 0.0, 0.0], [0.6, -5.0, 0.0], [5.5, -8.0, 0.0]])


def add_path(target: Object) -> Object:
    """Add a curve that leads off from the character's origin the way that it faces, and pick it."""
    stack, body = editable_stack(target), find_body(read_body(target))
    turn = quat.yaw(body.heading(body.rest)[0])
    path = builders.build_path(f"{target.name} Path", body.leg_length() * quat.rotate(turn, _WAY))
    path.location, path.show_in_front = target.matrix_world.translation, True
    stack.path = path
    return path
