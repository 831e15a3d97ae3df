"""Find the correction of some poses: the whole body for the floor, then the legs, then the arms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ...ik.curves import SeparatePoses, Spline
from ...ik.linkage import Corrected
from ...ik.relax import Springs, relax
from ...math.vec import Array
from .poses import Poses, Standing

Term: TypeAlias = Callable[[Standing], list[Springs]]

SEEN = 0.006  # body sizes, or radians: a smaller fault is left as it is
# Weak rounds are for deep faults. Those under this, over the square of the worst, are left out.
GENTLY, ALWAYS_RUN = 1e-4, 0.1
FELT = 20.0  # the stiffness under which a spring that is easing in starts no correction


@dataclass(frozen=True)
class Stage:
    """Some kinds of joint, which move where one of the `causes` is unmet, and heed every term."""

    kinds: tuple[str, ...]
    causes: Sequence[Term]
    others: Sequence[Term] = field(default_factory=tuple)


def fit(
    poses: Poses, stages: Sequence[Stage], curve: Spline | SeparatePoses, strengths: Sequence[float]
) -> Array:
    """Shape the curve stage by stage, and return the correction, (N, D). See `relax`."""
    linkage, everyone = poses.linkage, np.arange(len(poses.frames))
    # A pose on its own takes no short cuts, or it would pop as it came to need the long way.
    smooth = isinstance(curve, Spline)
    for stage in stages:
        if not (len(numbers := linkage.numbers_of(*stage.kinds)) and stage.causes):
            continue
        now = poses.stand(everyone, linkage.corrected(everyone, curve.values))
        faults = np.zeros(len(everyone))
        for each in (each for term in stage.causes for each in term(now)):
            unmet = np.abs(each.errors) * np.minimum(each.stiffness / FELT, 1.0)
            np.maximum.at(faults, each.poses, unmet)

        def springs(rows: Array, state: Corrected, stage: Stage = stage) -> list[Springs]:
            now = poses.stand(rows, state)
            return [each for term in (*stage.causes, *stage.others) for each in term(now)]

        if len(rows := curve.free_near(faults > SEEN * smooth)):
            weakest = min(GENTLY / faults.max() ** 2, ALWAYS_RUN) * smooth
            rounds = [strength for strength in strengths if strength >= weakest]
            relax(linkage, curve, rows, numbers, springs, poses.limits, rounds)
    return curve.values
