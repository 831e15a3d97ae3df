"""The step: try the goals so far, correct the skin that they give, and set goals to keep that."""

from dataclasses import replace

from ...ik.linkage import Linkage, joints_of
from ...ik.motion import Motion
from ...ik.solver import solve
from ...settings import FootSettings
from ..context import StepContext
from .approach import approached
from .correction import find_correction, floorless
from .fingers import with_flat_fingers
from .goals import with_feet_held, with_hands_held
from .settings import BodyContactSettings
from .weights import Weights


def keep_skin_right(motion: Motion, context: StepContext) -> Motion:
    """Move the skin out of the floor and the body, and on to what the source's touches."""
    settings, count = context.settings(BodyContactSettings), len(motion.clip)
    influence = context.values(settings, "body_influence", count)
    shape, cues = context.shape, motion.cues
    if shape is None or cues is None or not influence.any():
        return motion
    cues = cues.off_floor(floorless(motion))
    weights = Weights.of(motion, cues, settings)
    trial = solved = solve(motion, context.settings(FootSettings).soft_reach)
    if settings.body_touches:
        trial, cues = approached(trial, shape, cues, influence)
    trial = with_flat_fingers(trial, shape, weights.flat * influence[:, None])
    correction = find_correction(trial, shape, cues, weights, context) * influence[:, None]
    if trial is solved and not correction.any():
        return motion

    joints = joints_of(trial.body, trial.resting)
    rotations, moves = Linkage(joints, trial.clip, trial.reference, shape.size).changes(correction)
    driven = trial.driven | {*rotations, *moves}
    corrected = replace(trial, clip=trial.clip.reposed(rotations, moves), driven=driven)
    corrected = with_feet_held(corrected, trial, weights, shape.size, context)
    return with_hands_held(corrected, shape, weights, influence)
