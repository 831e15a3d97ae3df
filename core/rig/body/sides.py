"""Tell a body's left from its right, by its knees, feet and names."""

import numpy as np

from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .limbs import LimbPair
from .trunk import roots_midpoint

NAME_VOTE = 0.3  # against the sines of knee and ankle, so that clear geometry beats mirrored names
MIN_VOTE = 0.05  # a smaller vote is noise, and is reported as a guess
LEAD_IN_POSES = 3  # the most poses that are skipped to get past a leading T-pose
LEAD_IN_ONE_IN = 8  # and no more than one pose in this many, so that the body has not yet turned
SHORTEST_FOOT = 0.06  # leg lengths; toes nearer the ankle vote less, so that 2 mm decide nothing
SHIN_BIAS = 0.01  # toward straight down, so that a shin of no length still gives a direction


def find_sides(
    evidence: Evidence, legs: LimbPair, arms: LimbPair, left: Array | None, doubts: list[str]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return which column of the path is left and which right, for the legs and for the arms.

    `left` is the body's left in world space, (3,), if it is known. Any guess is added to `doubts`.
    """
    across, arms_across = (
        vec.unit(evidence.joints[:, a] - evidence.joints[:, b]) for a, b in (legs.roots, arms.roots)
    )
    arms_agree = vec.dot(across, arms_across).mean() > 0
    if left is not None:
        vote = float(across[min(LEAD_IN_POSES, len(across) // LEAD_IN_ONE_IN)] @ left)
    else:
        named = sum(
            {"L": 1, "R": -1, None: 0}[evidence.names[bone].side] * sign
            for pair in legs.path
            for bone, sign in zip(pair, (1, -1), strict=True)
        )
        shape = _facing_vote(evidence, legs, arms, across)
        vote = shape + NAME_VOTE * float(np.sign(named))
        if named * vote < 0:
            doubts.append(
                f"Left and right in names like {evidence.quoted(legs.roots[0])} were overruled: "
                "the feet and knees point the other way. Set the facing if that is wrong."
            )
        elif abs(vote) < MIN_VOTE:
            vote = float(across[0] @ vec.LEFT)
            doubts.append(
                f"Which of {evidence.quoted(*legs.roots)} is left is a guess: neither names, feet "
                "nor knees show the front. Set the facing if that is wrong."
            )
    order = (0, 1) if vote >= 0 else (1, 0)
    return order, order if arms_agree else (order[1], order[0])


def _facing_vote(evidence: Evidence, legs: LimbPair, arms: LimbPair, across: Array) -> float:
    """Score how well knees and feet point forward if the first column is the left."""
    skeleton, joints = evidence.skeleton, evidence.joints
    up = vec.unit(roots_midpoint(evidence, arms) - roots_midpoint(evidence, legs))
    votes = []
    for column in (0, 1):
        bones = [pair[column] for pair in legs.path]
        points = [*(joints[:, bone] for bone in bones), evidence.tips[:, bones[-1]]]
        hip, knee, ankle = (points[index] for index in legs.joints)
        shin = vec.unit(ankle - knee)
        vote = vec.dot(vec.cross(vec.unit(knee - hip), shin), across).mean()
        if legs.at(2):
            foot, skin = bones[legs.joints[2]], skeleton.skin
            toes = None if bones[-1] == foot else points[-2]
            if skin and (own := np.isin(skin.owners, [foot, *skeleton.below(foot)])).any():
                toes = evidence.poses.carry(foot, skin.points[own].mean(axis=0))
            if toes is not None:
                ahead = vec.unit(vec.cross(shin - SHIN_BIAS * up, across))
                reach = np.maximum(vec.norm(toes - ankle), SHORTEST_FOOT * legs.length)
                vote += (vec.dot(toes - ankle, ahead) / reach).mean()
        votes.append(vote)
    return float(np.mean(votes))
