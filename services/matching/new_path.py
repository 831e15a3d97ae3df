"""Give a character a curve to walk along, for the user to shape."""

import numpy as np
from bpy.types import Object

from ...bridge.controls.rig_reader import read_body
from ...bridge.scene import builders
from ...core.math import quat
from ...core.rig.body.find import find_body
from ...core.rig.sole import find_soles, standing_height
from ..stack.bake import editable_stack

# In leg lengths, for a body that faces -Y: ahead, and then round to its left.
_WAY = np.array([[0.0, 0.0, 0.0], [0.6, -5.0, 0.0], [5.5, -8.0, 0.0]])


def add_path(target: Object) -> Object:
    """Add a curve that leads off from the character's feet the way that it faces, and pick it."""
    stack, body = editable_stack(target), find_body(read_body(target))
    turn = quat.yaw(body.heading(body.rest)[0])
    path = builders.build_path(f"{target.name} Path", body.leg_length() * quat.rotate(turn, _WAY))
    path.location, path.show_in_front = target.matrix_world.translation, True
    # The origin of many an FBX character is at its hips.
    path.location.z = standing_height(body, find_soles(body, body.rest.rotations[0]))
    stack.path = path
    return path
