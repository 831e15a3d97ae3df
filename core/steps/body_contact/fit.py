"""Find the correction of some poses: the whole body for the floor, then the legs, then the arms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ...ik.linkage import Corrected
from ...ik.relax import Springs, relax
from ...math.time_filter import TimeFilter
from ...math.vec import Array
from .poses import Poses, Standing

Term: TypeAlias = Callable[[Standing], list[Springs]]

SEEN = 0.006  # body sizes, or radians: a smaller fault is left as it is
FELT = 20.0  # the stiffness under which a spring that is easing in starts no correction


@dataclass(frozen=True)
class Stage:
    """Some kinds of joint, which move where one of the `causes` is unmet, and heed all the terms."""

    kinds: tuple[str, ...]
    causes: Sequence[Term]
    others: Sequence[Term] = field(default_factory=tuple)


def fit(poses: Poses, stages: Sequence[Stage], tie: float, fade: int, rounds: int) -> Array:
    """Return the correction, (N, D). It is zero further than `fade` poses from any fault.

    `tie` and `rounds` are as in `relax`.
    """
    linkage, everyone = poses.linkage, np.arange(len(poses.frames))
    correction = np.zeros((len(everyone), len(linkage.owners)))
    for stage in stages:
        if not (len(numbers := linkage.numbers_of(*stage.kinds)) and stage.causes):
            continue
        now, faulty = Standing(everyone, linkage.unmoved, poses.skin), np.zeros(len(everyone), bool)
        if correction.any():
            now = poses.stand(everyone, linkage.corrected(everyone, correction))
        for each in (each for term in stage.causes for each in term(now)):
            unmet = np.abs(each.errors) * np.minimum(each.stiffness / FELT, 1.0)
            faulty[each.poses[unmet > (SEEN if tie else 0.0)]] = True

        def springs(rows: Array, state: Corrected, stage: Stage = stage) -> list[Springs]:
            now = poses.stand(rows, state)
            return [each for term in (*stage.causes, *stage.others) for each in term(now)]

        if len(rows := np.flatnonzero(TimeFilter(1).running_max(faulty, fade))):
            relax(linkage, correction, rows, numbers, springs, poses.limits, tie, rounds)
    return correction
