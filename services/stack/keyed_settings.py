"""Read and edit the keys of a stack's settings, which are in its result or in a layer."""

from functools import partial

import numpy as np
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, nla
from ...bridge.scene import changes
from ...bridge.system.fingerprint import Fingerprint
from ...core.math.vec import Array
from ...core.settings import specs
from ...core.stack.recipe import GROUPS, group_of
from ...core.steps.context import SettingCurve, SettingKeys
from ...properties.stack_types import Stack
from ..layers.layout import Layout
from . import result_action


def setting_path(name: str) -> str:
    """Return a setting's data path from the object."""
    return f"{actions.SETTINGS_PATH}{group_of(name)}.{name}"


_KEYABLE = {
    setting_path(name): name
    for group in GROUPS.values()
    for name, spec in specs(group).items()
    if spec.keyable
}


def setting_curves(target: Object, stack: Stack) -> dict[str, FCurve]:
    """Return an F-curve of each keyed setting: the result's, or else that of a layer."""
    layers = result_action.layers_of(target, stack)
    found: dict[str, FCurve] = {}
    for action in filter(None, (*(layers.actions() if layers else ()), stack.result)):
        found |= _settings_in(action, target)
    return found


def _settings_in(action: Action, target: Object) -> dict[str, FCurve]:
    return {
        _KEYABLE[curve.data_path]: curve
        for curve in actions.curves(action, target)
        if curve.data_path in _KEYABLE and not (curve.is_empty or curve.mute)
    }


def stored_keys(target: Object, stack: Stack) -> SettingKeys:
    """Return for each keyed setting a function that samples it at an array of frames."""
    layers = result_action.layers_of(target, stack)
    return {
        name: SettingCurve(
            actions.keys_of(curve),
            partial(_through_layers, layers, name) if layers else partial(actions.sample, curve),
        )
        for name, curve in setting_curves(target, stack).items()
    }


def _through_layers(layers: Layout, name: str, frames: Array) -> Array:
    """Sample a setting on the result's frames. Blender puts new keys in the top layer."""
    rig, base, data = layers.rig, layers.strip, layers.rig.animation_data
    default = float(specs(GROUPS[group_of(name)])[name].default)
    own = _settings_in(layers.result, rig).get(name)
    values = actions.sample(own, frames) if own else np.array([default])
    times = base.frame_start + (frames - base.action_frame_start) * base.scale
    for strip in layers.strips:
        if curve := _settings_in(strip.action, rig).get(name):
            upper = actions.sample(curve, nla.action_frames(strip, times))
            values = nla.blend(values, upper, strip.blend_type, nla.weights(strip, times), default)
    if layers.keyed and (curve := _settings_in(layers.keyed, rig).get(name)):
        upper = actions.sample(curve, times)
        values = nla.blend(values, upper, data.action_blend_type, data.action_influence, default)
    return values


def drop_layered_settings(target: Object, stack: Stack, step: str = "") -> None:
    """Remove from the layers the keys of one step's settings, or of all settings."""
    layers = result_action.layers_of(target, stack)
    prefix = actions.SETTINGS_PATH + (step and f"{step}.")
    for action in layers.actions(muted=True) if layers else ():
        if not action.library:
            actions.remove_curves(action, target, lambda path: path.startswith(prefix))


def adopt_layered_keys(target: Object, stack: Stack) -> None:
    """Move a setting's keys from the top layer to its curve in the result, if it has one there.

    Blender puts a new key in the layer, where it would offset the setting on every frame.
    """
    layers = result_action.layers_of(target, stack)
    if layers is None or layers.keyed is None or layers.keyed.library:
        return
    base, added = layers.strip, _settings_in(layers.keyed, target)
    for name in added.keys() & _settings_in(layers.result, target).keys():
        frames = (
            base.action_frame_start
            + (actions.keys_of(added[name])[:, 0] - base.frame_start) / base.scale
        )
        values = np.broadcast_to(_through_layers(layers, name, frames), frames.shape)
        curve = _settings_in(result_action.unshared_result(target, stack), target)[name]
        actions.insert_keys(curve, np.column_stack([frames, values]))
        actions.remove_curves(layers.keyed, target, setting_path(name).__eq__)


def add_keyed_settings(digest: Fingerprint, target: Object, stack: Stack) -> None:
    """Add the keys of the settings to a fingerprint, with how any layers mix them."""
    changes.add_curves(digest, setting_curves(target, stack).values())
    if (layers := result_action.layers_of(target, stack)) is None:
        return
    rig, data = layers.rig, layers.rig.animation_data
    for strip in layers.strips:
        if curves := _settings_in(strip.action, rig):
            changes.add_curves(digest, curves.values())
            changes.add_strip(digest, strip)
    if layers.keyed and (curves := _settings_in(layers.keyed, rig)):
        changes.add_curves(digest, curves.values())
        digest.add(data.action_influence, data.action_blend_type)
