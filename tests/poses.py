"""Poses of the actor that change over time, and gauges that read a finished pose."""

from dataclasses import replace

import numpy as np
from held_poses import held

from posewright.core.math import quat, vec
from posewright.core.math.time_filter import TimeFilter
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.sources import from_own_clip
from posewright.services.demo.figure import ACTOR, make_figure
from support import ACTOR_FIGURE, OPEN_WALK, about, solve

LEG = ACTOR_FIGURE.build.leg
FRAMES = 61
TIME = np.arange(FRAMES) / 30
_WALKING = from_own_clip(OPEN_WALK.take(np.arange(FRAMES)), None, Recipe()).motion


def rising(start, end):
    """From 0 to 1 between these seconds."""
    return vec.smoothstep(TIME, start, end)


def leg_pose(side, swing=0.0, knee=30.0, pitch=0.0):
    """In degrees: the leg swung forward from the hip, the knee's bend, and the foot tipped down."""
    return {
        f"thigh.{side}": about(vec.LEFT, -swing - knee / 2),
        f"shin.{side}": about(vec.LEFT, -swing + knee / 2),
        f"foot.{side}": about(vec.LEFT, pitch),
    }


def marching():
    """Two cycles of steps on the spot."""
    left, right = (70 * np.maximum(sign * np.sin(2 * np.pi * TIME), 0) ** 2 for sign in (1, -1))
    return acted(leg_pose("L", knee=left) | leg_pose("R", knee=right))


def acted(rotations, lift=0.0):
    """The actor's clip with these rotations, and its hips raised by `lift` leg lengths."""
    return held(rotations, LEG * np.reshape(lift, (-1, 1)), FRAMES)


def posed(rotations):
    """The same as a motion, ready to be given goals."""
    return replace(_WALKING, clip=acted(rotations), time_filter=TimeFilter(30.0))


def retargeted(clip, figure, **settings):
    """The result on a figure whose rest pose matches the clip's, with both floors at zero."""
    return solve(clip, figure, reference="REST", source_floor=0.0, skip_t_pose=False, **settings)


def build(**proportions):
    """A figure that differs from the actor in these alone."""
    return make_figure(replace(ACTOR, **proportions))


def shifted(clip, offsets):
    """The clip with each frame moved by so many leg lengths."""
    return replace(clip, positions=clip.positions + LEG * offsets[:, None])


def retimed(clip, times):
    """The clip at these fractional frames."""
    before = np.floor(times).astype(int)
    share = times - before
    return clip.mixed(np.stack([before, before + 1], -1), np.stack([1 - share, share], -1))


def joint(motion, key, figure=ACTOR_FIGURE):
    """Its path, in leg lengths."""
    bone = motion.clip.skeleton.index(figure.skeleton.names[figure.bones[key]])
    return motion.clip.positions[:, bone] / figure.build.leg


def pointing(motion, key, axis=vec.FORWARD, figure=ACTOR_FIGURE):
    """Where a bone has taken an axis of the rest pose."""
    bone = motion.clip.skeleton.index(figure.skeleton.names[figure.bones[key]])
    return quat.rotate(motion.clip.rotations[:, bone], axis)


def heading(motion, key):
    """The degrees that a bone has turned to the left."""
    ahead = vec.cross(pointing(motion, key, vec.LEFT), vec.UP)
    return np.degrees(np.unwrap(vec.azimuth(ahead)))


def bend(motion, limb="leg.L"):
    """Of a knee or an elbow, in degrees from straight."""
    return np.degrees(vec.angle(*motion.body.limbs[limb].segments(motion.clip)))


def jerk(signal):
    """The sharpest change of speed from one frame to the next."""
    return vec.norm(np.diff(signal, 2, axis=0).reshape(len(signal) - 2, -1)).max()


def jump(signal):
    """The largest change from one frame to the next."""
    return vec.norm(np.diff(signal, axis=0).reshape(len(signal) - 1, -1)).max()
