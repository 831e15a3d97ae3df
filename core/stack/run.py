"""Run the motion stack: the source, each step, the one solve, and then where the travel goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.contacts import Contact, corrected, to_contacts
from ..analysis.quality import limbs_as_model
from ..anim.clip import Clip
from ..errors import PosewrightError
from ..ik.helper_bones import place_helper_bones
from ..ik.motion import Motion
from ..ik.rigid_limbs import pointed_straight, straighten_limbs, with_steady_feet
from ..ik.solver import solve
from ..ik.twist import share_twist
from ..matching.match import Matched
from ..math import quat
from ..math.vec import Array
from ..retarget.solve import Retargeted
from ..rig.body.model import Body
from ..sequence.assemble import Span
from ..skin.find_cues import find_cues, supports_of
from ..skin.shape import BodyShape
from ..skin.touches import Touch, to_touches, with_touches
from ..steps.body_contact.measure import measure_skin
from ..steps.body_contact.settings import BodyContactSettings
from ..steps.context import Landing, Speeds, StepContext, Timing
from ..steps.scene import SceneInputs
from ..steps.time.settings import TimeSettings
from .end_poses import PLANTING, with_own_ends
from .figures import measure, skin_warnings
from .recipe import Recipe
from .root_motion import loop_start_warnings, place_travel, root_warnings
from .sources import StackSource, shape_for
from .table import STEPS, TABLE

CLOSED = 1e-3  # radians between the ends of a loop; a wider gap would add up as it repeats
_EMPTY_SCENE = SceneInputs()


@dataclass(frozen=True, eq=False)
class Result:
    """A finished motion and its figures, which are as in the api's Report."""

    motion: Motion
    retargeted: Retargeted | None
    speeds: Speeds | None
    source_contacts: Sequence[Contact]  # on the source's frames
    contacts: Sequence[Contact]
    slide: float | None
    ground_error: float | None
    limb_error: float
    warnings: list[str]
    spans: Sequence[Span] = ()  # of a sequence, on the source's frames
    timing: Timing | None = None
    matched: Matched | None = None
    path_error: float | None = None
    landings: Sequence[Landing] = ()
    # These are of Body Contact.
    shape: BodyShape | None = None
    source_touches: Sequence[Touch] = ()  # on the source's frames
    touches: Sequence[Touch] = ()
    body_depth: float | None = None
    floor_depth: float | None = None

    @property
    def made_loop(self) -> bool:
        """Tell whether Make Loop has closed the motion, and no later step has opened it."""
        clip, period = self.motion.clip, self.motion.time_filter.period
        if not (self.timing and self.timing.loop) or period != len(clip) - 1:
            return False
        return bool(quat.difference(clip.rotations[0], clip.rotations[-1]).max() < CLOSED)


def run(
    source: StackSource,
    recipe: Recipe,
    scene: SceneInputs = _EMPTY_SCENE,
    shapes: Callable[[Body, Array, Recipe], BodyShape] = shape_for,
) -> Result:
    """Put the source through the steps that are switched on, solve their goals, and measure it.

    `shapes` does as `shape_for`, and may keep what it has built.
    """
    recipe = recipe.at_lod()
    shape = shapes(*source.whole, recipe) if recipe.runs("body") else None
    if matched := source.matched:
        recipe, scene = recipe.without("stride", "orientation"), replace(scene, marks=matched.marks)
    context = replace(_context(source.motion, recipe, scene), shape=shape)
    if matched:
        context.findings.path_heights = matched.points[:, 2]
        context.findings.speeds = matched.speeds
        context.findings.sliding, context.findings.steered = matched.sliding, True
        context.warn(*matched.warnings)
    started = with_steady_feet(_with_given_contacts(source.motion, recipe.contacts, context))
    _require_finite(started, "The source")
    posed = timed = warped = started = _with_cues(started, recipe.touches, context)
    cleared = unplanted = None
    steps = [step for step in TABLE if step.name not in STEPS or recipe.runs(step.name)]
    for edit in dict.fromkeys(step.run for step in steps):
        before, posed = posed, edit(posed, context)
        if unplanted is None and edit in PLANTING.values():
            unplanted = before
        if edit is STEPS["body"].run:
            cleared = None if posed is before else posed
        elif cleared is None:
            warped = posed
        timed = posed if edit is STEPS["time"].run else timed
        _require_finite(posed, " with ".join(step.label for step in steps if step.run is edit))

    solved = solve(posed, recipe.feet.soft_reach)
    if unplanted:
        solved = with_own_ends(solved, unplanted, recipe, context)
    solved = share_twist(straighten_limbs(solved))
    for step in steps:
        if step.check:
            step.check(solved, context)
    findings, retargeted = context.findings, source.retargeted
    context.warn(*root_warnings(solved, recipe.root))
    if _leaves_loop_where_cut(recipe):
        context.warn(*loop_start_warnings(solved, started, retargeted is not None))
    finished = place_helper_bones(place_travel(solved, recipe.root, findings.ground_rise))
    _require_finite(finished, "The solver")

    # Once a step has edited the poses, those are what the limbs should keep to.
    model = warped.body, warped.clip
    as_source = warped.clip is timed.clip and not (source.joined or matched)
    if retargeted and as_source and _copies_angles(retargeted):
        model = _source_limbs(retargeted, started, findings.timing)
    elif retargeted and (retargeted.source.body.crouches or retargeted.body.crouches):
        model = warped.body, solve(timed if as_source else warped, recipe.feet.soft_reach).clip
    for limb in warped.body.rigid_limbs:
        model = model[0], model[1].reposed(pointed_straight(model[1], model[0].limbs[limb.name]))
    moving = (goal.weight for goal in posed.goals if goal.reach or goal.bone == posed.body.hips)
    pinned = np.any([weight > 0 for weight in moving], axis=0)
    figures = measure(
        solved, findings.ground, model, recipe.feet.foot_ik, cleared, pinned, findings.sliding
    )
    if skin := measure_skin(solved, context):
        context.warn(*skin_warnings(skin, solved.clip))
    touches_kept = recipe.settings(BodyContactSettings).body_touches
    advice = retargeted.advice if retargeted else []
    return Result(
        motion=finished,
        retargeted=retargeted,
        speeds=findings.speeds,
        source_contacts=_real_contacts(started, started.clip.start),
        contacts=_real_contacts(solved, context.start),
        slide=figures.slide,
        ground_error=figures.ground_error,
        limb_error=figures.limb_error,
        warnings=[*findings.warnings, *advice, *figures.warnings],
        spans=source.joined.spans if source.joined else (),
        timing=findings.timing,
        matched=matched,
        path_error=matched.path_error(solved) if matched else None,
        landings=findings.landings,
        shape=shape,
        source_touches=to_touches(started.cues, started.clip.start) if started.cues else (),
        touches=to_touches(solved.cues, context.start) if solved.cues and touches_kept else (),
        body_depth=skin.body_depth.value if skin else None,
        floor_depth=skin.floor_depth.value if skin else None,
    )


def _real_contacts(motion: Motion, start: int) -> list[Contact]:
    """List the contacts of the legs that the character has."""
    return [c for c in to_contacts(motion.foot_contacts, start) if c.leg not in motion.body.lacks]


def _leaves_loop_where_cut(recipe: Recipe) -> bool:
    """Tell whether a loop is made with root motion, and nothing says where it is to start."""
    time, placed = recipe.settings(TimeSettings), recipe.runs("travel") or recipe.runs("landing")
    rooted = recipe.root.root_motion in ("ROOT", "OBJECT")
    return recipe.runs("time") and time.loop and rooted and not (time.keep_start or placed)


def _copies_angles(retargeted: Retargeted) -> bool:
    """Tell whether the character's limbs are meant to point as the source's do."""
    source, body = retargeted.source.body, retargeted.body
    stands = any(k.name == "hips" and k.settings.rotation == "NONE" for k in retargeted.links)
    return not (stands or source.lacks or source.crouches or body.crouches)


def _source_limbs(
    retargeted: Retargeted, motion: Motion, timing: Timing | None
) -> tuple[Body, Clip]:
    """Return a body whose limbs point as the source's do, on the result's frames."""
    source = retargeted.source
    if timing is None:
        return source.body, source.clip
    aimed = motion.reposed(limbs_as_model(source.body, source.clip, motion.body, motion.clip))
    return motion.body, timing.edit(aimed).clip


def _context(motion: Motion, recipe: Recipe, scene: SceneInputs) -> StepContext:
    path = scene.path if recipe.reads("path") else None
    scene = replace(scene, path=path, look_at=scene.look_at if recipe.reads("look_at") else None)
    # A result that follows an object starts when that does.
    start = motion.clip.start if path is None or path.start is None else path.start
    return StepContext(list(recipe.steps.values()), recipe.keys, start, scene, recipe.spine)


def _with_given_contacts(
    motion: Motion, contacts: Sequence[Contact] | None, context: StepContext
) -> Motion:
    """Put the user's contacts, if there are any, in place of the detected ones."""
    if contacts is None:
        return motion
    first, last = motion.frames[[0, -1]].tolist()
    for each in contacts:
        if each.start > last or each.end < first:
            context.warn(
                f"The contact of '{each.leg}' at frame {each.start} is outside frames {first} to "
                f"{last}."
            )
    return replace(motion, foot_contacts=corrected(motion.foot_contacts, contacts, first))


def _with_cues(motion: Motion, touches: Sequence[Touch] | None, context: StepContext) -> Motion:
    """Give the motion the cues that Body Contact needs, with any touches of the user's.

    A rig's own clip is its own source.
    """
    if (shape := context.shape) is None:
        return motion
    world = motion.time_filter, motion.floor, motion.ground_velocity
    cues = motion.cues or find_cues(shape, motion.clip, *world, supports_of(motion.body))
    if touches is not None:
        first, last = motion.frames[[0, -1]].tolist()
        cues = with_touches(cues, touches, first)
        for each in (each for each in touches if each.start > last or each.end < first):
            context.warn(f"The touch at frame {each.start} is outside frames {first} to {last}.")
        if touches and not motion.body.arms:
            context.warn(f"The touches do nothing, as '{motion.body.skeleton.name}' has no arms.")
    return replace(motion, cues=cues)


def _require_finite(motion: Motion, stage: str) -> None:
    """Refuse a motion with a NaN or an infinity, which Blender would show as a collapsed pose."""
    arrays = [motion.clip.rotations, motion.clip.positions]
    arrays += [x for g in motion.goals for x in (g.weight, g.position, g.rotation) if x is not None]
    if motion.object_motion is not None:
        arrays += [motion.object_motion.rotation, motion.object_motion.position]
    for values in (values for values in arrays if not np.isfinite(values.sum())):
        first = int(np.argmin(np.isfinite(values).reshape(len(values), -1).all(axis=1)))
        raise PosewrightError(
            f"{stage} gave '{motion.body.skeleton.name}' a pose that is not a number, first on "
            f"frame {motion.clip.start + first}, so nothing was changed. Check the motion and the "
            "objects on that frame, or switch the step off."
        )
