"""Find fingers and toes."""

import numpy as np

from ...math import vec
from ..names import FINGERS
from .evidence import Evidence


def find_toe(evidence: Evidence, foot: int, onward: list[int]) -> int | None:
    """The ball of the foot among the bones that carry on from it."""
    skeleton = evidence.skeleton
    named = [b for b in skeleton.below(foot) if evidence.names[b].evidence("toe") == 1]
    if named:
        return next((bone for bone in named if bone in onward), named[0])
    away = [evidence.distance(bone, evidence.joints[:, foot]) for bone in onward]
    for bone, distance in zip(onward, away, strict=True):
        name = evidence.names[bone]
        if distance > 0.45 * max(away) and not (name.end or name.control or name.part == "extra"):
            return bone
    return None


def find_fingers(evidence: Evidence, hand: int) -> tuple[dict[str, tuple[int, ...]], bool]:
    """Each finger's bones without metacarpal or end marker, and whether the order is a guess."""
    fingers = _phalanges(evidence, hand)
    labels = [_label(evidence, finger) for finger in fingers]
    if all(labels) and len(set(labels)) == len(labels):
        return dict(zip(map(str, labels), fingers, strict=True)), False

    heads = evidence.skeleton.heads
    fingers = sorted(fingers, key=len, reverse=True)[:5]
    thumb = next((f for f in fingers if _label(evidence, f) == "thumb"), None)
    if thumb is None and len(fingers) > 1:
        near = sorted(fingers, key=lambda f: float(vec.norm(heads[f[0]] - heads[hand])))
        first, second = (vec.norm(heads[f[0]] - heads[hand]) for f in near[:2])
        thumb = near[0] if first < 0.85 * second or len(fingers) == 5 else None
    others = [finger for finger in fingers if finger is not thumb][:4]
    if len(others) > 1:
        knuckles = heads[[finger[0] for finger in others]]
        along = vec.unit(knuckles.mean(axis=0) - heads[hand])
        row = np.linalg.svd(vec.reject(knuckles - knuckles.mean(axis=0), along))[2][0]
        toward = heads[thumb[0]] - knuckles.mean(axis=0) if thumb else vec.FORWARD
        others.sort(key=lambda finger: -float(heads[finger[0]] @ row * np.sign(row @ toward)))
    found = dict(zip(FINGERS[1:], others, strict=False))
    return found | ({"thumb": thumb} if thumb else {}), thumb is None and len(others) > 1


def _runs(evidence: Evidence, hand: int) -> list[list[int]]:
    """Each unbranched run of bones that ends in a leaf, helper stubs aside."""
    skeleton = evidence.skeleton

    def onward(bone: int) -> list[int]:
        children = skeleton.children[bone]
        return [child for child in children if skeleton.children[child]] or children[:1]

    runs, starts = [], list(skeleton.children[hand])
    for start in starts:
        run = [start]
        while len(following := onward(run[-1])) == 1:
            run.append(following[0])
        if following:
            starts.extend(following)
        else:
            runs.append(run)
    return runs


def _phalanges(evidence: Evidence, hand: int) -> list[tuple[int, ...]]:
    runs = [
        run[:-1] if evidence.is_end(run[-1]) else run
        for run in _runs(evidence, hand)
        if not any(
            name.control or name.twist or name.part in ("extra", "hand")
            for name in (evidence.names[bone] for bone in run)
        )
    ]
    runs = [run for run in runs if len(run) > 1]
    # How far out each run starts, as a share of the way to its second joint.
    wrist = evidence.joints[:, hand]
    starts = [
        evidence.distance(run[0], wrist) / max(evidence.distance(run[1], wrist), vec.TINY)
        for run in runs
    ]
    fingers = []
    for run, start in zip(runs, starts, strict=True):
        # A thumb starts near the wrist too, but has no bone to spare.
        spare = len(run) > max(min(map(len, runs)), 3) and start < 0.7
        usual = len(run) > 3 and np.median(starts) < 0.5 and _label(evidence, tuple(run)) != "thumb"
        fingers.append(tuple(run[int(start < 0.05 or spare or usual) :][:3]))
    return [finger for finger in fingers if len(finger) > 1]


def _label(evidence: Evidence, finger: tuple[int, ...]) -> str | None:
    parts = (evidence.names[bone].part for bone in finger)
    return next((part for part in parts if part in FINGERS), None)
