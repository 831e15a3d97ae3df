"""The motion stack: a source, the warps, Foot IK, and then where the travel goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..analysis import quality
from ..analysis.contacts import Contact, corrected, to_contacts
from ..anim.channels import ObjectMotion
from ..anim.clip import Clip, without_lead_in
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from ..ik.motion import Motion
from ..ik.solver import solve_legs
from ..ik.twist import share_twist
from ..math.vec import Array
from ..retarget.solve import Retargeted, retarget
from ..rig import stance
from ..rig.body.creature import find_walker
from ..rig.body.model import Body
from ..rig.reference import stands_at_rest
from ..steps.foot_ik import lock_feet
from ..steps.keyed import Keyed
from ..steps.locomotion.warp import Steered, Steering, steer
from ..steps.pins import hold_hands, missed_grips, palm_length, pin_helpers
from ..steps.slope.follow_ground import follow_ground
from .own_motion import own_motion
from .recipe import Recipe, SceneInputs
from .root_motion import place_travel

_NOWHERE = SceneInputs()


@dataclass(frozen=True, eq=False)
class Result:
    motion: Motion
    retargeted: Retargeted | None
    steered: Steered | None
    source_contacts: Sequence[Contact]  # on the source's frames
    contacts: Sequence[Contact]
    slide: float | None
    ground_error: float | None
    limb_error: float
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Start:
    """The source, ready for the steps. It stays the same while their settings are dragged."""

    motion: Motion
    retargeted: Retargeted | None = None


def source_settings(recipe: Recipe) -> tuple[object, ...]:
    """All of a recipe that a Start depends on."""
    feet, spine = recipe.feet, recipe.spine if recipe.runs("orientation") else ()
    contacts = feet.foot_ik, feet.contact_speed, feet.contact_height
    solved = recipe.retarget, recipe.hands, recipe.detail
    return *solved, recipe.bone_map, recipe.fps, recipe.foot_bones, spine, contacts


def start_retarget(clip: Clip, rig: Skeleton, recipe: Recipe) -> Start:
    """With another armature's clip as the source."""
    first = retarget(clip, rig, recipe)
    return Start(first.motion, first)


def start_own(clip: Clip, object_motion: ObjectMotion | None, recipe: Recipe) -> Start:
    """With the armature's own clip as the source. `object_motion` is the object's part in it."""
    if recipe.feet.foot_ik and object_motion is None:
        clip = without_lead_in(clip)[0]
    body = find_walker(clip, recipe.foot_bones)
    stands = body.skeleton.skin and stands_at_rest(body)  # then it is only lying down
    if body.arms and not stands and (up := stance.find_up(body, clip)) != "Z":
        raise PosewrightError(
            f"The motion of '{clip.skeleton.name}' has {up} up, and warps need Z. Rotate the "
            "armature upright, or retarget the clip first."
        )
    return Start(own_motion(body, clip, object_motion, recipe.feet))


def finish(motion: Motion, whole: Body, holds: Sequence[tuple[str, Array, Array]]) -> Motion:
    """What a retarget does to each pose once the legs are solved."""
    if not whole.arms:
        return motion
    return share_twist(hold_hands(motion, holds, palm_length(whole)) if holds else motion)


def run(source: Start, recipe: Recipe, around: SceneInputs = _NOWHERE) -> Result:
    motion, first, recipe = source.motion, source.retargeted, recipe.at_lod()
    start = motion.clip.start
    if recipe.contacts is not None:
        motion = replace(
            motion, foot_contacts=corrected(motion.foot_contacts, recipe.contacts, start)
        )
    source_contacts = to_contacts(motion.foot_contacts, start)
    path_input = around.path_input if recipe.runs("travel") else None
    look_at = around.look_at if recipe.runs("orientation") else None
    keyed = Keyed(
        recipe.keys, start if path_input is None or path_input.start is None else path_input.start
    )

    steered, sloped = None, None
    last = start + len(motion.clip) - 1
    warnings = [
        f"The contact of '{each.leg}' at frame {each.start} is outside frames {start} to {last}."
        for each in recipe.contacts or ()
        if each.start > last or each.end < start
    ]
    if any(map(recipe.runs, ("travel", "stride", "orientation"))):
        settings = recipe.travel, recipe.stride, recipe.orientation
        steered = steer(motion, Steering(*settings, keyed, path_input, look_at, recipe.spine))
        motion, warnings = steered.motion, warnings + steered.warnings

    influence = keyed.values(recipe.feet, "foot_lock", len(motion.clip)) * recipe.feet.foot_ik
    hold: Array = np.outer(motion.leg_ik, influence)
    if hold.any():
        motion = lock_feet(motion, recipe.feet, influence)
    heights = steered.trajectory.heights if steered else None
    if recipe.runs("slope") and around.terrain is None:
        warnings.append("Slope has no ground yet. Pick one.")
    if recipe.runs("slope") and around.terrain is not None:
        sloped = follow_ground(
            motion, around.terrain, recipe.slope, recipe.feet, keyed, hold, heights
        )
        motion, warnings = sloped.motion, warnings + sloped.warnings

    posed, warped = motion, bool(steered or sloped)
    if warped:
        hold = np.ones_like(hold) * [[leg.upper not in motion.resting] for leg in motion.body.legs]
    motion = solve_legs(motion, recipe.feet, hold, strict=warped or first is None)
    if first:
        frames = motion.clip.start + np.arange(len(motion.clip))
        holds = [(hand_pin.side, *hand_pin.on(frames)) for hand_pin in around.hand_pins]
        motion = finish(motion, first.body, holds)
        warnings += missed_grips(motion, first.body, around.hand_pins)
    slide, ground_error = quality.foot_errors(motion, sloped.ground if sloped else None)
    compared = first.source if first and not warped else posed
    placed = place_travel(motion, recipe.root, sloped.rise if sloped else 0.0)
    return Result(
        motion=pin_helpers(placed, first.pins) if first else placed,
        retargeted=first,
        steered=steered,
        source_contacts=source_contacts,
        contacts=to_contacts(motion.foot_contacts, keyed.start),
        slide=slide,
        ground_error=ground_error,
        limb_error=quality.limb_error(compared.body, compared.clip, motion),
        warnings=warnings + (first.advice if first else []),
    )
