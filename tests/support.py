"""Skeletons and motion for tests, with no need of Blender."""

from dataclasses import replace

import numpy as np
from terrains import Formula

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import Skeleton, forward_kinematics
from posewright.core.math import quat, vec
from posewright.core.stack.recipe import Recipe, with_settings
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_own_clip, from_retarget
from posewright.core.steps.scene import SceneInputs
from posewright.services.demo.figure import ACTOR, CAST, make_figure
from posewright.services.demo.walk import make_walk

ACTOR_FIGURE = make_figure(ACTOR)
LANKY, BRUTE, SPROUT = (make_figure(build) for build in CAST)
WALK = make_walk(ACTOR_FIGURE, cycles=3)
OPEN_WALK = WALK.take(np.arange(85))  # does not loop
IN_PLACE = make_walk(ACTOR_FIGURE, cycles=1, in_place=True)


def solve(clip, rig, bone_map=None, contacts=None, **settings):
    recipe = Recipe(contacts=contacts, **({"bone_map": bone_map} if bone_map else {}))
    recipe = with_settings(recipe, settings)
    return run(from_retarget(clip, getattr(rig, "skeleton", rig), recipe), recipe)


def warp(clip, path_input=None, look_at=None, ground=(), keys=None, spine=(), feet=(), **settings):
    """On the clip's own skeleton. `ground` holds the height formula of each layer."""
    settings = {"travel": path_input is not None, "slope": bool(ground)} | settings
    settings |= {"travel": True} if "frames" in settings else {}
    recipe = with_settings(Recipe(keys=keys or {}, spine=spine, foot_bones=feet), settings)
    around = SceneInputs(path_input, look_at, Formula(ground) if ground else None)
    return run(from_own_clip(clip, None, recipe), recipe, around)


def path_of(clip, figure, key):
    return clip.positions[:, clip.skeleton.index(figure.skeleton.names[figure.bones[key]])]


def rotation_of_bone(clip, figure, key):
    return clip.rotations[:, clip.skeleton.index(figure.skeleton.names[figure.bones[key]])]


def degrees_between(a, b):
    return np.degrees(quat.difference(a, b))


def about(axis, degrees):
    return quat.from_axis_angle(vec.unit(np.array(axis, float)), np.radians(degrees))


def random_rotations(rng, *shape):
    return quat.normalize(rng.normal(size=(*shape, 4)))


def anonymous(skeleton, seed=0):
    numbers = np.random.default_rng(seed).permutation(len(skeleton))
    return replace(skeleton, names=tuple(f"n{number}" for number in numbers))


def moved(skeleton, rotation=quat.IDENTITY, scale=1.0):
    return replace(
        skeleton,
        heads=quat.rotate(rotation, skeleton.heads) * scale,
        tails=quat.rotate(rotation, skeleton.tails) * scale,
        orientations=quat.mul(rotation, skeleton.orientations),
    )


def with_rest(clip, rotations):
    """The same motion on a skeleton whose rest is the pose with these turns, by bone."""
    skeleton = clip.skeleton
    (pose,), (heads,) = forward_kinematics(skeleton, 1, rotations)
    tails = heads + quat.rotate(pose, skeleton.tails - skeleton.heads)
    rest = replace(
        skeleton, heads=heads, tails=tails, orientations=quat.mul(pose, skeleton.orientations)
    )
    return Clip(rest, quat.mul(clip.rotations, quat.inverse(pose)), clip.positions, clip.fps)


def edited(skeleton, add=(), remove=(), parents=None, rename=None):
    """`add` holds (name, parent, head) rows. Removing a bone removes its descendants."""
    rows = {
        name: [skeleton.names[parent] if parent >= 0 else None, head, tail]
        for name, parent, head, tail in zip(
            skeleton.names, skeleton.parents, skeleton.heads, skeleton.tails, strict=True
        )
    }
    for name, parent, head in add:
        rows[name] = [parent, np.array(head, float), head + 0.03 * vec.UP]
    for name, parent in (parents or {}).items():
        rows[name][0] = parent
    for name in remove:
        for bone in (skeleton.index(name), *skeleton.below(skeleton.index(name))):
            del rows[skeleton.names[bone]]
    names = list(rows)
    heads, tails = (np.array([row[column] for row in rows.values()]) for column in (1, 2))
    return Skeleton(
        skeleton.name,
        tuple(map(rename or str, names)),
        tuple(names.index(row[0]) if row[0] else -1 for row in rows.values()),
        heads,
        tails,
        quat.between(-vec.FORWARD, tails - heads),
        skeleton.origin,
    )


def stance(frames, side):
    """From the walk's own definition: the steps over which the ball of the foot is still."""
    phase = (np.arange(frames) / 32 - 0.5 * (side == "R")) % 1
    return (phase >= 0.1) & (phase + 1 / 32 <= 0.6)
