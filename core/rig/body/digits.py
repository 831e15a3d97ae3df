"""Find fingers and toes."""

import numpy as np

from ...math import vec
from ..names import FINGERS
from .evidence import Evidence

MIN_BALL_DISTANCE = 0.45  # share of the foot's length; a nearer bone is a heel or an ankle helper
THUMB_DISTANCE = 0.85  # share of the next knuckle's distance from the wrist; further is a finger
# A first bone is a metacarpal if it starts within this share of the way from the wrist to the
# second bone. Taking it for a phalanx would curl the palm.
METACARPAL_AT_WRIST = 0.05
METACARPAL_ON_ALL_FINGERS = 0.5  # for the median finger
METACARPAL_ON_LONGER_FINGER = 0.7  # for a finger that has more bones than another
PHALANGES = 3


def find_toe(evidence: Evidence, foot: int, onward: list[int]) -> int | None:
    """Find the bone at the ball of the foot. `onward` is the leg's chain beyond `foot`."""
    skeleton = evidence.skeleton
    named = [b for b in skeleton.below(foot) if evidence.names[b].evidence("toe") == 1]
    if named:
        return next((bone for bone in named if bone in onward), named[0])
    away = [evidence.distance(bone, evidence.joints[:, foot]) for bone in onward]
    for bone, distance in zip(onward, away, strict=True):
        name = evidence.names[bone]
        helper = name.end or name.control or name.part == "extra"
        if distance > MIN_BALL_DISTANCE * max(away) and not helper:
            return bone
    return None


def find_fingers(evidence: Evidence, hand: int) -> tuple[dict[str, tuple[int, ...]], bool]:
    """Find each finger's phalanges by its name, and say whether their order is a guess."""
    fingers = _phalanges(evidence, hand)
    labels = [_label(evidence, finger) for finger in fingers]
    if all(labels) and len(set(labels)) == len(labels):
        return dict(zip(map(str, labels), fingers, strict=True)), False

    heads = evidence.skeleton.heads
    fingers = sorted(fingers, key=len, reverse=True)[: len(FINGERS)]
    thumb = next((f for f in fingers if _label(evidence, f) == "thumb"), None)
    if thumb is None and len(fingers) > 1:
        near = sorted(fingers, key=lambda f: float(vec.norm(heads[f[0]] - heads[hand])))
        first, second = (vec.norm(heads[f[0]] - heads[hand]) for f in near[:2])
        thumb = near[0] if first < THUMB_DISTANCE * second or len(fingers) == len(FINGERS) else None
    others = [finger for finger in fingers if finger is not thumb][: len(FINGERS) - 1]
    if len(others) > 1:
        knuckles = heads[[finger[0] for finger in others]]
        along = vec.unit(knuckles.mean(axis=0) - heads[hand])
        row = np.linalg.svd(vec.reject(knuckles - knuckles.mean(axis=0), along))[2][0]
        toward = heads[thumb[0]] - knuckles.mean(axis=0) if thumb else vec.FORWARD
        others.sort(key=lambda finger: -float(heads[finger[0]] @ row * np.sign(row @ toward)))
    found = dict(zip(FINGERS[1:], others, strict=False))
    return found | ({"thumb": thumb} if thumb else {}), thumb is None and len(others) > 1


def _leaf_chains(evidence: Evidence, hand: int) -> list[list[int]]:
    """Return each unbranched chain below the hand that ends in a leaf, ignoring stubs."""
    skeleton = evidence.skeleton

    def onward(bone: int) -> list[int]:
        children = skeleton.children[bone]
        return [child for child in children if skeleton.children[child]] or children[:1]

    chains, starts = [], list(skeleton.children[hand])
    for start in starts:
        chain = [start]
        while len(following := onward(chain[-1])) == 1:
            chain.append(following[0])
        if following:
            starts.extend(following)
        else:
            chains.append(chain)
    return chains


def _phalanges(evidence: Evidence, hand: int) -> list[tuple[int, ...]]:
    """Return the bones of each finger, without its metacarpal or end marker."""
    chains = [
        chain[:-1] if evidence.is_end(chain[-1]) else chain
        for chain in _leaf_chains(evidence, hand)
        if not any(
            name.control or name.twist or name.part in ("extra", "hand")
            for name in (evidence.names[bone] for bone in chain)
        )
    ]
    chains = [chain for chain in chains if len(chain) > 1]
    # How far out each chain starts, as a share of the way to its second joint.
    wrist = evidence.joints[:, hand]
    starts = [
        evidence.distance(chain[0], wrist) / max(evidence.distance(chain[1], wrist), vec.TINY)
        for chain in chains
    ]
    fingers = []
    for chain, start in zip(chains, starts, strict=True):
        # A thumb starts near the wrist too, but has no bone to spare.
        spare = (
            len(chain) > max(min(map(len, chains)), PHALANGES)
            and start < METACARPAL_ON_LONGER_FINGER
        )
        usual = (
            len(chain) > PHALANGES
            and np.median(starts) < METACARPAL_ON_ALL_FINGERS
            and _label(evidence, tuple(chain)) != "thumb"
        )
        phalanges = chain[1:] if start < METACARPAL_AT_WRIST or spare or usual else chain
        fingers.append(tuple(phalanges[:PHALANGES]))
    return [finger for finger in fingers if len(finger) > 1]


def _label(evidence: Evidence, finger: tuple[int, ...]) -> str | None:
    parts = (evidence.names[bone].part for bone in finger)
    return next((part for part in parts if part in FINGERS), None)
