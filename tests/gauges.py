"""Measure a walk from what Blender evaluates, with no help from Posewright's own figures."""

from dataclasses import dataclass

import bpy
import numpy as np
import terrains

from posewright.bridge.rig import skinning
from posewright.bridge.scene import builders
from posewright.bridge.system import bulk
from posewright.core.math import affine
from posewright.services.demo.land import grid

GROUNDS = {
    "ramp": terrains.ramp,
    "ramp down": terrains.down(terrains.ramp),
    "hills": terrains.hills,
    "stairs": terrains.stairs,
    "stairs down": terrains.down(terrains.stairs),
}


def ground(name, reach=12.0, size=1.0):
    """The mesh of one of GROUNDS."""
    xs = ys = np.arange(-reach, reach, 0.15) if name == "hills" else np.array([-reach, reach])
    if name.startswith("stairs"):
        ys = (np.arange(-reach // 0.32, reach // 0.32)[:, None] * 0.32 + [-1e-4, 1e-4]).ravel()
    vertices, faces = grid(GROUNDS[name], xs, ys)
    return builders.build_ground(name, vertices * size, faces)


def length(v):
    return np.linalg.norm(v, axis=-1)


def azimuth(v):
    return np.degrees(np.arctan2(v[..., 0], -v[..., 1]))


def apart(a, b):
    """Degrees from b to a, the short way."""
    return (a - b + 180) % 360 - 180


@dataclass
class Walk:
    """Joints by role, and the skin of each foot, on every frame."""

    joints: dict
    skins: list
    fps: float

    @classmethod
    def of(cls, rig, roles, first, last, skin=True):
        feet = [rig.data.bones[roles[f"foot.{side}"]] for side in "LR"] if skin else []
        masks = [{mesh: _pairs(mesh, foot) for mesh in skinning.meshes_of(rig)} for foot in feet]
        joints, skins = [], [[] for _ in feet]
        for frame in range(first, last + 1):
            bpy.context.scene.frame_set(frame)
            joints.append([(rig.matrix_world @ rig.pose.bones[b].head)[:] for b in roles.values()])
            for meshes, rows in zip(masks, skins, strict=True):
                found = [_points(m)[pairs].mean(axis=1) for m, pairs in meshes.items() if pairs]
                rows.append(np.concatenate(found))
        by_role = dict(zip(roles, np.array(joints).swapaxes(0, 1), strict=True))
        return cls(by_role, list(map(np.array, skins)), bpy.context.scene.render.fps)

    def bones(self, side):
        hip, knee, ankle = (self.joints[f"{part}.{side}"] for part in ("thigh", "shin", "foot"))
        return knee - hip, ankle - knee

    @property
    def leg(self):
        return sum(length(bone).mean() for bone in self.bones("L"))

    @property
    def hips(self):
        return (self.joints["thigh.L"] + self.joints["thigh.R"]) / 2

    def toe_steps(self):
        """(2, F - 1, 2), in units a second."""
        return np.diff([self.joints[f"toe.{side}"][:, :2] for side in "LR"], axis=1) * self.fps

    def stance(self):
        """(2, F - 1): the toe joint is low, and moves as it does when lowest."""
        heights = np.array([self.joints[f"toe.{side}"][:, 2] for side in "LR"])
        heights = np.maximum(heights[:, 1:], heights[:, :-1])
        low = heights < np.percentile(heights, 5) + 0.015 * self.leg
        ground_velocity = np.median(self.toe_steps()[low], axis=0)
        return low & (
            length(self.toe_steps() - ground_velocity) < 0.1 * (self.leg + length(ground_velocity))
        )

    def ground_velocity(self, stance):
        return self.toe_steps()[stance].mean(axis=0)

    def velocity(self, stance):
        """Over the ground, which for an in-place cycle moves as the planted feet do."""
        return (self.hips[-1] - self.hips[0])[:2] * self.fps / (
            len(self.hips) - 1
        ) - self.ground_velocity(stance)

    def slide(self, stance, in_place=False):
        """% of a leg length a second."""
        slip = self.toe_steps()[stance] - self.ground_velocity(stance) * in_place
        return 100 * length(slip).mean() / self.leg

    def gaps(self, height):
        """(2, F): from the ground up to the lowest point of each foot, in % of a leg length."""
        return np.array(
            [(s[..., 2] - height(s[..., 0], s[..., 1])).min(axis=1) for s in self.skins]
        ) * (100 / self.leg)

    def facing(self, part="upper_arm"):
        left = (self.joints[f"{part}.L"] - self.joints[f"{part}.R"]).mean(axis=0)
        return apart(azimuth(left), 90)

    def knees(self):
        """(2, F) degrees, below zero if bent the wrong way."""
        bends = []
        for side in "LR":
            thigh, shin = (bone / length(bone)[:, None] for bone in self.bones(side))
            left = self.joints["thigh.L"] - self.joints["thigh.R"]
            sign = np.sign((np.cross(thigh, shin) * left).sum(axis=-1))
            bends.append(sign * np.degrees(np.arccos(np.clip((thigh * shin).sum(axis=-1), -1, 1))))
        return np.array(bends)

    def pop(self):
        """The knees' sharpest changes of speed."""
        return np.percentile(np.abs(np.diff(self.knees(), 2)), 99)


def retimed(stance, rate, steps, loops):
    """The steps of a result that lie wholly within a stance of its source."""
    ends = np.stack([np.arange(steps) * rate + 1e-6, (np.arange(steps) + 1) * rate - 1e-6])
    ends = ends.astype(int) % stance.shape[1] if loops else ends.astype(int)
    return stance[:, np.minimum(ends, stance.shape[1] - 1)].all(axis=1)


def _weighted_to(mesh, foot):
    names = {foot.name, *(bone.name for bone in foot.children_recursive)}
    groups = {group.index for group in mesh.vertex_groups if group.name in names}
    return [
        vertex.index
        for vertex in mesh.data.vertices
        if sum(each.weight for each in vertex.groups if each.group in groups) > 0.5
    ]


def _pairs(mesh, foot):
    """Each vertex, and the middle of each edge: a step's edge can touch between two vertices."""
    own = set(_weighted_to(mesh, foot))
    edges = (edge.vertices[:] for edge in mesh.data.edges)
    return [(each, each) for each in sorted(own)] + [e for e in edges if own.issuperset(e)]


def _points(mesh):
    data = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return affine.transform(np.array(mesh.matrix_world), bulk.read_floats(data.vertices, "co", 3))
