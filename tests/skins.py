"""Measure the skin that Blender evaluates, with nothing of Body Contact's own geometry."""

import bpy
import numpy as np
import scenes
from mathutils.bvhtree import BVHTree

from posewright.bridge.scene import builders
from posewright.core.rig.names import FINGERS
from posewright.services.demo import floor_work
from posewright.services.demo.character import build_character
from support import ACTOR_FIGURE

HAND = ("hand", *FINGERS)
TRUNK = ("hips", "spine")
HELD = floor_work.STANDS + floor_work.MOVES + floor_work.HOLDS // 2  # a frame in the held pose


def actor(motion, skinned=True):
    """`motion` is a clip, or one of floor_work's poses."""
    clip = floor_work.make_move(ACTOR_FIGURE, motion(ACTOR_FIGURE)) if callable(motion) else motion
    if not skinned:
        return scenes.actor(clip)
    rig = build_character(ACTOR_FIGURE)
    builders.key_clip(rig, clip, "Move")
    return rig


class Skin:
    """A demo character's one mesh. Parts are Rigify's words, with a side or with none for all."""

    def __init__(self, rig, figure):
        self.body = next(obj for obj in rig.children if obj.name.startswith(figure.build.name))
        keys = list(figure.bones)
        self._keys = [keys[v.groups[0].group] for v in self.body.data.vertices]
        self._faces = [tuple(polygon.vertices) for polygon in self.body.data.polygons]

    def _of(self, parts, side):
        return np.array([k.startswith(parts) and k.endswith(side) for k in self._keys])

    def points(self, frame, parts=("",), side=""):
        scenes.go_to(frame)
        mesh = self.body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        points = np.array([self.body.matrix_world @ vertex.co for vertex in mesh.vertices])
        return points[self._of(parts, side)]

    def _tree(self, frame, parts, side):
        own = self._of(parts, side)
        faces = [face for face in self._faces if own[list(face)].all()]
        return BVHTree.FromPolygons(self.points(frame).tolist(), faces)

    def gap(self, frame, part, side=""):
        """From the left hand to a part."""
        tree = self._tree(frame, part, side)
        return min(tree.find_nearest(p)[3] for p in self.points(frame, HAND, "L").tolist())

    def depth(self, frame, solids=(TRUNK, ("head",), ("thigh.L",), ("thigh.R",))):
        """Of the forearms and hands. A point is in a part that walls it in on four sides."""
        deepest, rays = 0.0, [(1, 0.1, 0), (-1, 0.1, 0), (0.1, 1, 0), (0.1, -1, 0)]
        points = self.points(frame, ("forearm", *HAND))[::3].tolist()
        for tree in (self._tree(frame, parts, "") for parts in solids):
            for point in points:
                if all(tree.ray_cast(point, ray)[0] for ray in rays):
                    deepest = max(deepest, tree.find_nearest(point)[3])
        return deepest

    def lowest(self, frame, parts=("",)):
        return self.points(frame, parts)[:, 2].min()
