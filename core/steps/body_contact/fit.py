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
    now = None
    for stage in stages:
        if not (len(numbers := linkage.numbers_of(*stage.kinds)) and stage.causes):
            continue
        if now is None or curve.values.any():
            now = poses.stand(everyone, linkage.corrected(everyone, curve.values))
        faults = np.zeros(len(everyone))
        caused = [each for term in stage.causes for each in term(now)]
        for each in caused:
            unmet = np.abs(each.errors) * np.minimum(each.stiffness / FELT, 1.0)
            np.maximum.at(faults, each.poses, unmet)

        def springs(rows: Array, state: Corrected, stage: Stage = stage) -> list[Springs]:
            now = poses.stand(rows, state, stage.kinds)
            return [each for term in (*stage.causes, *stage.others) for each in term(now)]

        # Planted feet hold the legs in every pose, but arms that nothing has met are free.
        sprung = curve.values.any(axis=1) | (stage.kinds != ("arm",))
        for each in caused:
            sprung[each.poses] = True
        relax(linkage, curve, faults, sprung, numbers, springs, poses.limits, strengths)
    return curve.values
