"""Paths for motion matching, and gauges of what Blender plays along them."""

import bpy
import numpy as np
import scenes

from posewright.bridge.scene import builders
from posewright.services.demo.gaits import make_gaits
from support import ACTOR_FIGURE

FPS = 30
GAITS = make_gaits(ACTOR_FIGURE)


def performer(**more):
    """An armature with an action for each gait, and for each further clip."""
    rig = builders.build_armature(ACTOR_FIGURE.skeleton)
    for name, clip in {**GAITS, **more}.items():
        builders.key_clip(rig, clip, name)
        rig.animation_data.action.use_fake_user = True
    return rig


def linked(name, data=None):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def empty(name, location, yaw=0.0):
    obj = linked(name)
    obj.location, obj.rotation_euler.z = location, yaw
    return obj


def curve(*points):
    data = bpy.data.curves.new("Way", "CURVE")
    data.dimensions, spline = "3D", data.splines.new("POLY")
    spline.points.add(len(points) - 1)
    for point, place in zip(spline.points, points, strict=True):
        point.co = *(*place, 0)[:3], 1
    return linked("Way", data)


def way_of(*rows):
    """Places on each frame, from rows of seconds, speed and heading in degrees."""
    times, speeds, headings = np.array(rows, float).T
    at = np.arange(int(times[-1] * FPS) + 1) / FPS
    way = np.radians(np.interp(at, times, headings))
    steps = np.interp(at, times, speeds)[:, None] * np.column_stack([np.sin(way), -np.cos(way)])
    return (np.cumsum(steps, axis=0) - steps[0]) / FPS


def capsule(places):
    obj = linked("Capsule")
    for frame, place in enumerate(places, 1):
        obj.location = *place, 0
        obj.keyframe_insert("location", frame=frame)
    return obj


def stairs(count=6, rise=0.15, tread=0.28, first=2.0):
    """Rising along -Y."""
    edge = [(20.0, 0.0)]
    for step in range(count):
        edge += [(-first - step * tread, rise * level) for level in (step, step + 1)]
    edge.append((-40.0, rise * count))
    mesh = bpy.data.meshes.new("Stairs")
    faces = [(2 * n, 2 * n + 2, 2 * n + 3, 2 * n + 1) for n in range(len(edge) - 1)]
    mesh.from_pydata([(x, y, z) for y, z in edge for x in (-4, 4)], [], faces)
    return linked("Stairs", mesh)


class Watched:
    """The joints of a result as Blender evaluates them, by the chains that the run has found."""

    def __init__(self, rig, report):
        chains = rig.posewright.chains
        legs = [chains[f"leg.{side}"] for side in "LR"]
        names = [leg.target_first for leg in legs] + [leg.target_last for leg in legs]
        names += [chains[name].target_first for name in ("toe.L", "toe.R", "head")]
        self.frames = np.arange(report.frame_start, report.frame_end + 1)
        joints = scenes.joints(rig, self.frames, names)
        self.hips, self.head = joints[:, :2].mean(axis=1), joints[:, -1]
        self.feet, self.toes = joints[:, 2:6], joints[:, 4:6]
        across = joints[:, 0] - joints[:, 1]
        self.heading = np.degrees(np.arctan2(across[:, 1], across[:, 0]))
        thigh = rig.data.bones[names[0]].head_local - rig.data.bones[names[2]].head_local
        self.leg = thigh.length * rig.matrix_world.median_scale
        self.report = report

    def speeds(self, points):
        """Over the ground, in % of a leg a second."""
        moves = np.linalg.norm(np.diff(points[..., :2], axis=0), axis=-1)
        return 100 * self.report.fps * moves / self.leg

    @property
    def slide(self):
        """The mean speed of the stillest ankle or toe."""
        return self.speeds(self.feet).min(axis=1).mean()

    def off(self, places):
        """The hips' distance from these places, in % of a leg."""
        return 100 * np.linalg.norm(self.hips[:, :2] - places, axis=-1) / self.leg

    def footprints(self):
        """The toe of each step, in order."""
        contacts = sorted(self.report.contacts, key=lambda each: each.start)
        middles = (
            ((c.start + c.end) // 2 - self.frames[0], "LR".index(c.leg[-1])) for c in contacts
        )
        return np.array([self.toes[frame, side] for frame, side in middles])


def clip_on(report, frame):
    return next(each.clip for each in report.played if each.start <= frame <= each.end)
