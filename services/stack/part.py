"""The part of the body that a stack retargets, and the character's action that it goes on to."""

from dataclasses import dataclass, replace

from bpy.types import Action, Object

from ...bridge.anim import actions, data_paths, own_action, pose_state, sampling
from ...bridge.anim.keying import Keys
from ...bridge.anim.own_action import OwnAction
from ...bridge.controls.control_keys import OwnControls, read_own_controls
from ...bridge.system.progress import progress_bar
from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.ik.motion import Motion
from ...core.retarget.part import PartChoice
from ...core.settings import PartSettings
from ...core.stack.own_motion import own_motion
from ...core.stack.part import PartResult
from ...core.stack.recipe import Recipe
from ...properties import declared
from ...properties.matching_store import plays_many_clips
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates
from .. import selection
from . import previous_state, result_action
from .own_source import own_source, refuse_own_result


@dataclass(frozen=True)
class Part:
    """A part, and the action that it goes on to. `with_base` finds that from a name or None."""

    choice: PartChoice
    action: Action | str | None = None

    @property
    def base(self) -> Action:
        assert isinstance(self.action, Action)
        return self.action

    def result_name(self, retarget: str, target: Object) -> str:
        """Name the result, given the name that it would have as a whole retarget."""
        ending = f" on {target.name}"
        return f"{retarget.removesuffix(ending)} over {self.base.name}"


def read_part(stack: Stack) -> Part | None:
    """Return the stack's part, or None if it retargets the whole body and keeps nothing."""
    settings = declared.read(PartSettings, stack.part)
    if settings.part == "WHOLE_BODY" and stack.base_action is None:
        return None
    chains = tuple(each.name for each in stack.part_chains)
    return Part(PartChoice(settings, chains), stack.base_action)


def write_part(stack: Stack, part: Part | None) -> None:
    choice = part.choice if part else PartChoice(PartSettings())
    with suppress_updates():
        declared.write(choice.settings, stack.part)
        stack.base_action = part.base if part else None
    stack.part_chains.clear()
    for name in choice.chains:
        stack.part_chains.add().name = name


def base_of(stack: Stack) -> Action | None:
    """Return the action that the stack's result has a part on, if it has one."""
    if not stack.retargets or plays_many_clips(stack) or read_part(stack) is None:
        return None
    return stack.base_action or stack.previous_action


def with_base(target: Object, stack: Stack, part: Part | None, fresh: bool = False) -> Part | None:
    """Find and check a part's action. With none given, it is the one that the character has.

    A `fresh` run leaves the last result as an ordinary action, so it may go on to that.
    """
    if part is None:
        return None
    action = part.action
    if isinstance(action, str):
        action = selection.pick_action(target, action)
    elif action is None:
        playing = fresh and result_action.is_playing(target, stack)
        action = stack.result if playing else own_source(target, stack)
    elif not isinstance(action, Action):
        raise PosewrightError(f"'onto' is {action!r}; give the name of one of the actions.")
    if action is None:
        raise PosewrightError(
            f"'{target.name}' has no action for the rest of its body. Pick one for the part to go "
            "on to, or retarget the whole body and Apply that first."
        )
    if not fresh:
        refuse_own_result(action, stack)
    if not actions.bones_keyed(actions.curves(action, target), target):
        raise PosewrightError(
            f"Action '{action.name}' has no keys for the bones of '{target.name}', so a part "
            "cannot go on to it. Pick one of the character's own actions."
        )
    return replace(part, action=action)


@dataclass(frozen=True, eq=False)
class Base:
    """The character's action that a part goes on to, read as a stack reads its own action."""

    own: OwnAction
    controls: OwnControls | None
    clip: Clip  # of a control rig, its body's
    motion: Motion

    def keys(self, laid: PartResult) -> Keys:
        """Make the keys of the part, with all the channels of the action that it leaves alone."""
        keys = (self.controls or replace(self.own, shifted=laid.shifted)).keys(laid.result.motion)
        # The character may not have been playing this action, so Remove must undo all of it.
        bones, others = list(keys.bones), list(keys.properties)
        switched = {(each.bone, each.name) for each in keys.switches}
        for path in self.own.keyed:
            bone, channel = data_paths.bone_channel(path) or ("", "")
            if channel in pose_state.REST:
                bones += [bone] if bone in self.own.obj.pose.bones else []
            elif not path.startswith((*sampling.OBJECT_CHANNELS, actions.SETTINGS_PATH)):
                others += [] if data_paths.bone_property(path) in switched else [path]
        return replace(keys, bones=list(dict.fromkeys(bones)), properties=others)


def read_base(target: Object, stack: Stack, part: Part, recipe: Recipe) -> Base:
    """Read and analyse the action that a part goes on to."""
    with previous_state.set_aside(target, stack, False), progress_bar() as progress:
        own = own_action.read_own(target, part.base, progress)
        controls = read_own_controls(own, recipe.control, recipe.bone_map.controls)
    clip = (controls or own).clip
    as_it_is = recipe.without("feet", "cleanup")  # which are for the source
    return Base(own, controls, clip, own_motion(clip, own.object_motion, as_it_is))
