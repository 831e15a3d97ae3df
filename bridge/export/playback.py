"""Step through what a character plays, with its layers, constraints and drivers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...core import limits
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ..anim import actions, pose_state, sampling
from ..anim.extras import partner_action
from ..anim.sampling import Progress
from ..rig.skinning import shape_keys_of
from ..scene.temp_scene import overridden, staged
from ..system.bulk import read_floats
from .bound_file import Morphs, is_animated
from .shots import Shot

_FRAMES_BETWEEN_REPORTS = 50


@dataclass(frozen=True, eq=False)
class Played:
    worlds: Array  # (F, P, 4, 4) of the bones, then the props, and last the armature object
    weights: list[Array]  # (F, T) for each mesh's morph targets


def play(
    rig: Object,
    shot: Shot,
    home: Array | None,
    props: Sequence[Object] = (),
    morphs: Sequence[Morphs] = (),
    progress: Progress | None = None,
) -> Played:
    """Read every frame of a shot. The object is at `home` if the shot's action leaves it alone."""
    frames, bones = range(shot.first, shot.last + 1), rig.data.bones
    limits.check_frames(f"'{shot.name}'", len(frames), len(bones))
    keys: list[Any] = [each.obj.data.shape_keys for each in morphs]
    values = [np.tile(_values(each), (len(frames), 1)) for each in keys]
    changing = [number for number, each in enumerate(keys) if is_animated(each)]
    objects, poses = (*props, rig), np.empty((len(frames), len(bones) * 16), np.float32)
    placed = np.empty((len(frames), len(objects), 4, 4))
    with ExitStack() as undo:
        undo.enter_context(overridden(rig.data, "pose_position", "POSE"))
        if shot.action:
            undo.enter_context(_alone(rig, shot.action, [*props, *keys]))
        # With no modifiers, the shape keys are evaluated and the skin is not.
        bare = [bpy.data.objects.new("", morphs[number].obj.data) for number in changing]
        undo.callback(bpy.data.batch_remove, bare)
        scene = undo.enter_context(staged([*objects, *bare]))
        for row, frame in enumerate(frames):
            scene.frame_set(frame)
            graph = scene.view_layers[0].depsgraph
            rig.evaluated_get(graph).pose.bones.foreach_get("matrix", poses[row])
            placed[row] = [np.array(obj.evaluated_get(graph).matrix_world) for obj in objects]
            for number in changing:
                values[number][row] = _values(keys[number].evaluated_get(graph))
            if progress and row % _FRAMES_BETWEEN_REPORTS == 0:
                progress(row / len(frames))
    if shot.action and home is not None and not moves_object(rig, shot.action):
        placed = home @ np.linalg.inv(placed[:, -1:]) @ placed
    order = [rig.pose.bones.find(name) for name in bones.keys()]  # noqa: SIM118
    posed = poses.reshape(len(frames), -1, 4, 4).swapaxes(2, 3)[:, order]
    worlds = np.concatenate([placed[:, -1:] @ posed, placed], axis=1)
    _require_finite(worlds, [*bones.keys(), *(obj.name for obj in objects)], shot)
    return Played(worlds, list(map(_weights, morphs, values)))


@contextmanager
def keeping_values(rig: Object) -> Iterator[None]:
    """Keep what is posed or set on a character and not keyed, though its actions are swapped."""
    blocks = [keys.key_blocks for keys in shape_keys_of(rig).values()]
    before = [(key, key.value) for each in blocks for key in each]
    with pose_state.keeping_pose(rig, ()):
        yield
    for key, value in before:
        if key.value != value:
            key.value = value


def _values(keys: Any) -> Array:
    blocks = keys.key_blocks
    return read_floats(blocks, "value") * (1 - read_floats(blocks, "mute"))


def _weights(morphs: Morphs, values: Array) -> Array:
    """Turn (F, K) values of shape keys into (F, T) weights of the file's morph targets."""
    weights = np.zeros((len(values), 1)) + morphs.mesh.weights
    names: list[str] = morphs.obj.data.shape_keys.key_blocks.keys()
    weights[:, list(morphs.keys)] = values[:, [names.index(each) for each in morphs.keys.values()]]
    return np.nan_to_num(weights)


def moves_object(rig: Object, action: Action) -> bool:
    """Tell whether the armature object can move while it plays this action."""
    keyed = any(map(sampling.moves_object, actions.curves(action, rig)))
    return keyed or sampling.follows_others(rig)


def _require_finite(worlds: Array, names: list[str], shot: Shot) -> None:
    if (broken := ~np.isfinite(worlds.sum(axis=(2, 3)))).any():
        frame, part = np.argwhere(broken)[0]
        raise PosewrightError(
            f"'{shot.name}' has keys that are not numbers, first on '{names[part]}' at frame "
            f"{shot.first + frame}. Mend them."
        )


@contextmanager
def _alone(rig: Object, action: Action, others: Sequence[Any]) -> Iterator[None]:
    """Play an action in place of all else. What only the other motion keys goes back to rest.

    `others` are props and sets of shape keys, which play their own part of the same clip.
    """
    with ExitStack() as undo:
        parts = [(owner, _part_of(action, rig, owner)) for owner in others if is_animated(owner)]
        for owner, wanted in ((rig, action), *parts):
            data = owner.animation_data or owner.animation_data_create()
            playing = [data.action, *(strip.action for strip in sampling.nla_strips(owner))]
            paths = {c.data_path for a in playing if a for c in actions.curves(a, owner)}
            undo.callback(actions.assign, owner, *actions.assigned(owner))
            if wanted != data.action:
                actions.assign(owner, wanted)
            for name, value in sampling.ALONE.items():
                undo.enter_context(overridden(data, name, value))
            if owner == rig:
                for changed in pose_state.rest_channels(rig, paths):
                    undo.callback(setattr, *changed)
            for key in getattr(owner, "key_blocks", ()):
                if key.path_from_id("value") in paths:
                    undo.enter_context(overridden(key, "value", 0.0))
        yield


def _part_of(action: Action, rig: Object, owner: Any) -> Action | None:
    """Find the action with which a prop or shape keys take part in an action of the rig."""
    if found := partner_action(action, rig, owner):
        return found
    lowest = [*(strip.action for strip in sampling.nla_strips(rig)[:1]), actions.assigned(rig)[0]]
    return actions.assigned(owner)[0] if action in lowest else None
