"""Blend a stored pose on to a rig, flip the rig's own pose, and select a pose's bones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from numbers import Real

import numpy as np
from bpy.types import Object

from ...bridge.poses import capture, in_place, pose_keys, snippet_keys
from ...bridge.poses.applier import PoseApplier
from ...bridge.poses.snippet_keys import Insertion
from ...bridge.rig import bone_selection, constrained_bones
from ...core.errors import PosewrightError, listing
from ...core.math.vec import Array
from ...core.poses import extremities
from ...core.poses.model import Pose
from ...properties.stack import stack_of
from ..layers.limbs import limbs_in_contact
from ..stack import result_action
from .fitting import ApplyOptions, fit_to_rig
from .rigs import chosen_bones, extremity_bones, flipper_of, require_posable
from .storage import AnyPose


@dataclass(frozen=True)
class PoseReport:
    """What applying a pose did to a rig, and what it skipped. Bones go by name."""

    bones: list[str]
    unselected: list[str]
    missing_bones: list[str]
    missing_properties: list[str]
    locked: list[str]  # bones that a lock kept from reaching the pose
    flipped: bool
    retargeted: bool
    overruled: list[str] = field(default_factory=list)  # by constraints, after retargeting
    strays: list[str] = field(default_factory=list)  # warnings of what keeps it from holding
    offered: list[str] = field(default_factory=list)  # selected bones that stood for their digits
    sampled: list[str] = field(default_factory=list)  # got a key on each frame, not the snippet's

    @property
    def notes(self) -> list[str]:
        """Sentences for the user about what was done in another way than they may expect."""
        found = []
        if self.offered:
            how = "Flipped the pose on to" if self.flipped else "Posed"
            found.append(f"{how} the {len(self.bones)} bones that go with {listing(self.offered)}.")
        if self.sampled:
            found.append(
                f"Sampled {listing(self.sampled, 4)} on every frame where the snippet's own keys "
                "could not give the motion."
            )
        return found

    @property
    def warnings(self) -> list[str]:
        """Sentences for the user about all that was skipped or may not hold."""
        rows = (
            ("The rig lacks the bones", self.missing_bones),
            ("The rig lacks the properties", self.missing_properties),
            ("Constraints or drivers overrule", self.overruled),
            ("Locks held back", [] if self.overruled else self.locked),
        )
        found = [f"{text} {listing(names, 4)}." for text, names in rows if names]
        if self.unselected and not self.bones:
            found.append("None of the selected bones is in the pose. Select its bones, or none.")
        return found + self.strays


class PoseBlend:
    """A pose that has been fitted to a rig, so that it can be shown at any amount."""

    def __init__(
        self,
        rig: Object,
        pose: AnyPose,
        options: ApplyOptions,
        frame: int | None = None,
        mode: str = "REPLACE",
    ) -> None:
        """Prepare the blend, changing nothing.

        With a `frame`, a snippet is keyed from there, in one of the `snippet_keys.MODES`.
        """
        require_posable(rig)
        chosen = chosen_bones(rig, options.bones)
        fitted = fit_to_rig(rig, pose, options, first_frame=frame is None)
        retargeted, strays = fitted.retargeted, list(fitted.control_warnings or ())
        whole, flipped, wanted = _for_selection(rig, fitted.pose, chosen, options)
        reference = Pose({}) if options.additive else None
        if options.reference is not None:
            reference = fit_to_rig(rig, options.reference, options, first_frame=True).pose
            reference = flipper_of(rig).flip(reference) if flipped else reference

        self.frames = None if frame is None else frame + np.arange(len(whole), dtype=float)
        self._mode, self._timing, self._adds = mode, fitted.timing, reference is not None
        under = self.frames
        if self.frames is not None and mode == "PUSH":  # the rig waits on that frame meanwhile
            snippet_keys.check_pushable(rig)
            pose_keys.check_keyable(snippet_keys.pushed_roots(rig))
            under = np.full_like(self.frames, self.frames[0])
        if options.in_place:
            whole, left = in_place.placed(rig, whole, *_standing(rig, reference, under))
            strays += _left_behind([name for name in left if name in wanted])
        kept = wanted | (whole.bones.keys() - rig.pose.bones.keys())
        self.applier = PoseApplier(rig, whole.only(kept), reference, under)
        strays += _unseen(rig, whole, kept)
        if frame is not None or pose_keys.is_auto_keying():
            strays += _check_keying(self.applier)
        plain = retargeted and fitted.control_warnings is None
        overruled = constrained_bones.overruled_bones(rig) if plain else set()
        self.report = PoseReport(
            overruled=constrained_bones.without_corrected(
                rig, [n for n in self.applier.bones if n in overruled]
            ),
            strays=strays,
            bones=self.applier.bones,
            unselected=[name for name in whole.bones if name not in kept],
            missing_bones=self.applier.missing_bones,
            missing_properties=self.applier.missing_properties,
            locked=sorted(self.applier.locked),
            flipped=flipped,
            retargeted=retargeted,
            offered=chosen if wanted.difference(chosen) else [],
        )

    def show(self, factor: float) -> None:
        """Pose the rig at this amount, without keys. 0 puts back what was there."""
        self.applier.show(factor)

    def finish(self, factor: float) -> PoseReport:
        """Pose the rig at this amount, and key it if it is a snippet or auto-keying is on."""
        if not (isinstance(factor, Real) and math.isfinite(factor)):
            raise PosewrightError(f"'factor' is {factor!r}; give a number, where 1 is the pose.")
        if self.frames is None:
            self.show(factor)
            pose_keys.auto_key(self.applier)
            return self.report
        if self.applier.is_empty:
            return self.report
        blended = self._adds or factor != 1
        done = Insertion(self.applier.rig, self.frames, self._mode, self._timing, blended)
        done.key(pose_keys.unlocked(self.applier, factor))
        rows = (
            ("Modifiers on curves of {} change what the new keys play.", done.modified),
            ("Locked curves of {} were not pushed. Undo, and unlock them.", done.unpushed),
        )
        found = [text.format(listing(sorted(names), 4)) for text, names in rows if names]
        return replace(self.report, sampled=sorted(done.sampled), strays=self.report.strays + found)


def _for_selection(
    rig: Object, pose: Pose, chosen: list[str], options: ApplyOptions
) -> tuple[Pose, bool, set[str]]:
    """Return the pose on the side that is wanted, whether that is flipped, and the bones to pose.

    A selected hand, foot or head stands for all of its bones in a pose that is of that part.
    """
    flipper = cache(partial(flipper_of, rig))
    selected = bone_selection.selected_bones(rig) if options.bones is None else []
    carried = extremity_bones(rig, selected)

    def on_side(flipped: bool) -> tuple[Pose, bool, set[str]]:
        whole, wanted = flipper().flip(pose) if flipped else pose, set(chosen)
        if not carried.isdisjoint(whole.bones):
            wanted |= extremities.offered(whole.bones, carried, {*map(flipper().partner, carried)})
        return whole, flipped, wanted

    def fits(found: tuple[Pose, bool, set[str]]) -> bool:
        return not found[2].isdisjoint(found[0].bones)

    asked = on_side(options.flip)
    if options.follow_side and not fits(asked) and fits(other := on_side(not options.flip)):
        return other
    return asked


def _standing(rig: Object, reference: Pose | None, frames: Array | None) -> tuple[Pose, bool]:
    """Return the pose that says where the character stands, and whether it goes on a rig at rest.

    What is added to the character must start where its reference does, so as to add no travel.
    """
    if reference is not None:
        return reference, True
    if frames is None:
        return Pose({}), False
    return in_place.standing_on(rig, frames[0]), False


def _unseen(rig: Object, pose: Pose, kept: set[str]) -> list[str]:
    """Warn of what keeps a pose on the `kept` bones from showing."""
    found, shapes = [], (values for keys in pose.shapes.values() for values in keys.values())
    if (
        not kept.isdisjoint(pose.bones)
        and not kept >= pose.bones.keys()
        and any(map(np.any, shapes))
    ):
        found.append("Shape keys go only with all of the pose's bones. Select its bones, or none.")
    if rig.data.pose_position == "REST":
        found.append(f"'{rig.name}' is in Rest Position. Choose Pose Position to see the pose.")
    return found


def _left_behind(bones: list[str]) -> list[str]:
    text = f"Constraints keep {listing(bones, 4)} from coming along to where the character stands."
    return [text] if bones else []


def flip_current_pose(rig: Object, bones: Sequence[str] | None, stay: bool = False) -> PoseReport:
    """Mirror the current pose of `bones` and of their partners. With `stay`, do so in place."""
    flipper, wanted = flipper_of(require_posable(rig)), chosen_bones(rig, bones)
    both = list(dict.fromkeys([*wanted, *map(flipper.partner, wanted)]))
    whole = len(both) == len(rig.pose.bones)
    # Where a flipped hand belongs depends on where the flipped body would stand.
    pose = capture.capture(rig, rig.pose.bones.keys() if stay else both, shape_keys=whole)
    pose = flipper.flip(replace(pose, others=capture.sided_properties(rig) if whole else {}))
    strays: list[str] = []
    if stay:
        pose, left = in_place.placed(rig, pose, Pose({}), at_rest=False)
        pose = pose.only(set(both))
        strays += _left_behind([name for name in left if name in pose.bones])
    applier = PoseApplier(rig, pose)
    strays += _check_keying(applier) if pose_keys.is_auto_keying() else []
    applier.show(1.0)
    pose_keys.auto_key(applier)
    return PoseReport(applier.bones, [], [], [], sorted(applier.locked), True, False, strays=strays)


def _check_keying(applier: PoseApplier) -> list[str]:
    """Raise if the pose cannot be keyed, and warn of whatever will keep its keys from showing."""
    pose_keys.check_keyable(change.root for change in applier.changes(0.0))
    rig, stack, found = applier.rig, stack_of(applier.rig), []
    if locked := pose_keys.locked_groups(applier):
        found.append(f"Locked curves of {listing(locked, 4)} got no keys. Unlock them to key them.")
    if result_action.layers_of(rig, stack):
        posed, limbs = set(applier.bones), limbs_in_contact(stack) if stack.hold_contacts else []
        if any(posed & {*limb.trunk} and posed & {*limb.controls} for limb in limbs):
            found.append(
                "Hold Contacts bends the limbs away from this pose, to keep their contacts. "
                "Turn it off under Layers to see the pose as it was stored."
            )
    elif result_action.is_playing(rig, stack):
        found.append(
            f"The next change to the stack of '{rig.name}' will move keys on the bones that it "
            "drives to a spare action. Use Add Layer first to key on top of the result."
        )
    return found


def select_bones_of(rig: Object, pose: AnyPose, select: bool, flip: bool) -> list[str]:
    """Add a pose's bones to the selection, or take them out, and return their names."""
    names = fit_to_rig(require_posable(rig), pose, ApplyOptions(), first_frame=True).pose.bones
    found = [name for name in names if name in rig.pose.bones]
    found = list(map(flipper_of(rig).partner, found)) if flip else found
    bone_selection.select_bones(rig, found, select)
    return found
