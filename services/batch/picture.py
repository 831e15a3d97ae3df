"""A few poses of a clip as stick figures, in the path syntax of SVG. It needs no renderer."""

import numpy as np
from bpy.types import Object

from ...bridge.anim import sampling
from ...bridge.controls.rig_reader import read_rig
from ...bridge.rig import armature
from ...core.anim.clip import Clip
from ...core.retarget.source import left_of
from ...core.rig.body.model import Body
from ...core.rig.body.partial import find_humanoid
from ...core.stack.recipe import Recipe

POSES, CELL, HEIGHT = 6, 70, 99
WIDTH = POSES * CELL
_VIEW = np.radians(55)  # from the front towards the side, where both strides and arms show
_HEAD = 16  # room for it, as it is drawn past the last joint


class StickFigure:
    """Draws one character. Making it raises if there is no body, or the bone map does not fit."""

    def __init__(self, rig: Object, recipe: Recipe) -> None:
        self._rig, self._whole, bone_map = rig, armature.read_skeleton(rig), recipe.bone_map
        world = np.array(rig.matrix_world)
        self._controls = read_rig(rig, self._whole, world, recipe.control, bone_map.controls)
        skeleton = self._controls.skeleton if self._controls else self._whole
        bone_map.check_names("target", skeleton)
        left = left_of(recipe.retarget.target_facing)
        self._body = find_humanoid(skeleton, left=left, given=bone_map.parts("target"))

    def strip(self, first: int, last: int) -> str:
        """Draw what the character plays over these frames, left to right, as an SVG path."""
        frames = np.linspace(first, last, POSES).round()
        poses = sampling.read_frames(self._rig, self._whole, frames)
        poses = self._controls.anatomy.clip(poses) if self._controls else poses
        return _draw(self._body, self._body.playing(poses))


def _draw(body: Body, poses: Clip) -> str:
    lines = _lines(body)
    drawn = sorted({bone for line in lines for bone in line})
    angle = body.heading(poses)[0] + _VIEW + np.pi
    across = poses.positions @ [-np.cos(angle), -np.sin(angle), 0]
    left, right = across[:, drawn].min(axis=1), across[:, drawn].max(axis=1)
    across -= (left + right)[:, None] / 2
    # The bottom is the lowest that any pose gets, so a jump or a hill shows.
    up = poses.positions[..., 2] - poses.positions[:, drawn, 2].min()
    tallest = max(up[:, drawn].max(), 1.5 * body.leg_length())
    scale = 1 / max(tallest / (HEIGHT - _HEAD), (right - left).max() / (CELL - _HEAD / 2))
    x = (across * scale + CELL * (np.arange(POSES)[:, None] + 0.5)).round().astype(int)
    y = (HEIGHT - 3 - up * scale).round().astype(int)
    path = ""
    for pose in range(POSES):
        for line in lines:
            path += "M" + " ".join(f"{x[pose, bone]} {y[pose, bone]}" for bone in line)
        if head := body.parts.get("head"):
            path += f"M{x[pose, head[-1]]} {y[pose, head[-1]]}a5 5 0 1 0-.1 0"
    return path


def _lines(body: Body) -> list[list[int]]:
    """List the bones along each stroke of the figure: the trunk, then each limb."""
    parts = body.parts
    trunk = [body.hips, *(parts[name][-1] for name in ("spine", "head") if name in parts)]
    lines = [trunk]
    for limb in body.limbs.values():
        start = body.hips if limb.kind == "leg" else parts.get("neck", (body.chest,))[0]
        lines.append([start, *limb.bones, *([] if limb.toe is None else [limb.toe])])
    return lines
