"""Retarget and warp armatures in the open file, and manage the motion stack that results."""

import os
from collections.abc import Sequence
from typing import Any

from bpy.types import Action, Collection, Object

from ..core.analysis.contacts import Contact
from ..core.errors import PosewrightError
from ..services.layers import edit as layers
from ..services.marks.stored import Mark, check_marks
from ..services.sequence.reading import forget_readings
from ..services.stack import arguments, lifecycle
from ..services.stack.bake import bake, editable_stack
from ..services.stack.jobs import warp_job
from ..services.stack.report import Report
from ..services.stack.scene_inputs import Pin, SceneRefs


def retarget(
    source: Object,
    target: Object,
    *,
    action: Action | None = None,
    bone_map: str | os.PathLike[str] | None = None,
    contacts: Sequence[Contact] | None = None,
    pins: Sequence[Pin] = (),
    onto: Action | None = None,
    same_names: bool = False,
    **settings: Any,
) -> Report:
    """Put the motion of one armature on another, as a new assigned action.

    The arguments are stored on the target's stack, where the sidebar shows them. The result of an
    earlier call stays as an ordinary action.

    Args:
        source: The armature that has the motion.
        target: The character's armature.
        action: The source's action to use, in place of what the source plays.
        bone_map: The path of a JSON bone map. Without one, the chains are found.
        contacts: Foot contacts, in the source's frames, to use in place of the detected ones.
        pins: Hands to hold to objects.
        onto: An action of the character, which the bones outside the `part` keep. It does not
            change. `part` is a setting such as "UPPER_BODY", or a list of the names of chains.
            With a `part` and no `onto`, the action that the character plays is used.
        same_names: Add chains for the other bones that both armatures have by name, such as props.
        **settings: Retarget settings by name, as listed in docs/settings.md. Those that are not
            given take their defaults, so earlier calls have no effect.
            Body Contact also takes `include` and `exclude`, which name meshes or
            vertex groups, and `touches`, a list of `Touch` to use in place of the detected ones.
            Without `include` or `exclude`, the list that the character has stored is used.

    Returns:
        The new action, with its quality figures and warnings.

    Raises:
        PosewrightError: If an argument is wrong, the source has no motion, no body is found, or
            the target cannot be edited.
    """
    editable_stack(target)
    arguments.check_action(action)
    arguments.check_pins(pins)
    arguments.check_action(onto, "onto")
    arguments.check_switch("same_names", same_names)
    part, settings = arguments.split_part(settings, onto)
    recipe = arguments.make_recipe(bone_map, settings, contacts)
    return lifecycle.retarget(source, target, recipe, action, pins, part, same_names)


def warp(
    rig: Object,
    *,
    action: Action | None = None,
    path: Object | None = None,
    look_at: Object | None = None,
    ground: Object | Collection | None = None,
    spine: Sequence[str] = (),
    foot_bones: Sequence[str] = (),
    contacts: Sequence[Contact] | None = None,
    pins: Sequence[Pin] | None = None,
    marks: Sequence[Mark] = (),
    **settings: Any,
) -> Report:
    """Warp the rig's action, or the retarget on its stack, and assign the result.

    Giving a setting or an object adds the step that uses it. Each call replaces the warps of the
    last call, and rewrites the same action. The original action does not change. Foot IK is on
    for the rig's own action, unless `foot_ik=False` is given.

    Args:
        rig: The character's armature.
        action: The action to warp, in place of what the rig plays.
        path: A curve to walk along, or an animated object to follow.
        look_at: The object that the chest faces.
        ground: The object or collection to walk on.
        spine: The names of the bones that Orientation twists. Without any, the spine is found.
        foot_bones: The name of each leg's foot bone. Without any, the legs are found.
        contacts: Foot contacts, in the source's frames, to use in place of the detected ones.
        pins: Hands to hold to objects, on the result's frames. Without any, the pins that hold
            already are kept.
        marks: Places to land on, in the order in which they are reached. The report's `landings`
            tell how near each is met.
        **settings: Warp settings by name, as listed in docs/settings.md. A keyable setting may be
            a dict of frames and values, such as `{1: 0.0, 30: 1.0}`. Body Contact also takes
            `include`, `exclude` and `touches`, as in `retarget`.

    Returns:
        The result action, with its quality figures and warnings.

    Raises:
        PosewrightError: If an argument is wrong, the rig has no motion or no legs, a step lacks
            its object, or the rig cannot be edited.
    """
    editable_stack(rig)
    check_marks(marks)
    scene_refs = SceneRefs(path, look_at, ground, marks=tuple(marks))
    arguments.check_action(action)
    arguments.check_contacts(contacts)
    if pins is not None:
        arguments.check_pins(pins)
    arguments.check_scene_refs(scene_refs)
    arguments.check_bone_names("spine", spine)
    arguments.check_bone_names("foot_bones", foot_bones)
    arguments.check_one_speed(settings)
    job = warp_job(
        rig,
        scene_refs,
        settings,
        action=action,
        spine=spine,
        foot_bones=foot_bones,
        contacts=contacts,
        pins=pins,
    )
    return bake(rig, job)


def update_stack(target: Object) -> Report:
    """Run an armature's stack with its stored settings and keys, and rewrite its result action.

    Call it after a script has edited the source's motion, the rig, a keyed setting or an object
    that a step uses. A stack that has only a source picked is retargeted, with Foot IK and Body
    Contact.

    Returns:
        The result action, with its quality figures and warnings.

    Raises:
        PosewrightError: If the stack has no source or cannot be solved. The last result stays.
    """
    forget_readings()
    return lifecycle.update_stack(target)


def add_layer(target: Object, name: str = "") -> Action:
    """Put a new layer on top of the result of an armature's stack, and make it get new keys.

    The result goes into an NLA strip, and the layer is the armature's action, with Combine
    blending. An armature with no stack gets one on its own action. After a script has keyed the
    layer, `update_stack` holds the contacts under it.

    Args:
        target: The character's armature.
        name: The layer's name. Without one, layers are numbered.

    Returns:
        The layer's action, which has no keys yet.

    Raises:
        PosewrightError: If the armature has no motion, is following, or cannot be edited.
    """
    if not isinstance(name, str):
        raise PosewrightError(f"'name' must be text, not {name!r}.")
    return layers.add_layer(target, name)


def apply_stack(target: Object, *, merge_layers: bool = False) -> Action:
    """Keep the result of an armature's stack as an ordinary action, and drop the stack's steps.

    Args:
        target: The character's armature.
        merge_layers: Key the layers that play into the action, and assign it. Otherwise the action
            and its layers stay as NLA strips. Either way the layers' own actions stay in the file.

    Returns:
        The action. Settings no longer change it, and it has a fake user.

    Raises:
        PosewrightError: If the stack has no result.
    """
    return lifecycle.apply_stack(target, merge_layers)


def remove_stack(target: Object) -> None:
    """Delete the result of an armature's stack, and put back the earlier action and pose.

    The action is not deleted if something else uses it, if it has keys of the user's, or if it has
    been renamed, given a fake user or marked as an asset. Layers stay as muted NLA tracks.

    Raises:
        PosewrightError: If the stack has no result.
    """
    lifecycle.remove_stack(target)
