"""Choose the fewest linear keys that keep every node within a distance of where it should be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from .animation import WEIGHTS, Curve
from .nodes import MeshNode, NodeTree, Transforms, size_of

SKIN = 0.1  # leg lengths from a joint to its skin, so that a last bone's turn counts too
ROUNDING = 3e-5  # leg lengths; less is the noise of single precision, which needs no keys
_FAR_ROUNDING = 5e-7  # and so is this share of the distance from the origin
_TIGHTER = 0.7  # what is left of a curve's allowance after a node under it has strayed
_LONG_SPAN = 256  # frames; a longer span is halved, or a long cycle would lose one peak at a time
_PATHS = ("translation", "rotation", "scale")

# From the indices of frames, and of the keys before and after each, to how far off each one is.
Error: TypeAlias = Callable[[Array, Array, Array], Array]


def node_curves(tree: NodeTree, motion: Transforms, leg: float, tolerance: float) -> list[Curve]:
    """Turn (F, N, ...) transforms into curves, without those that leave a node at its default.

    No node, nor the skin around it, strays further than `tolerance` legs, whether rotations are
    blended along the arc, as quaternions or as the file's Euler angles. At 0, a curve that changes
    keeps every frame. `leg` is in the file's units.
    """
    exact = tree.world(motion.matrices())
    sizes = size_of(exact).max(axis=0)
    parent_sizes = np.append(sizes, 1.0)[list(tree.parents)]
    lengths = tree.sum_above(vec.norm(motion.translation).max(axis=0) * parent_sizes)
    reach = tree.most_below(lengths) - lengths + SKIN * leg
    scale_levers = reach / np.maximum(np.abs(motion.scale).max(axis=(0, 2)), vec.TINY)
    levers = dict(zip(_PATHS, (parent_sizes, reach, scale_levers), strict=True))
    noise = ROUNDING * leg + _FAR_ROUNDING * np.abs(exact[..., :3, 3]).max()
    channels = [_Channels(tree, path, getattr(motion, path), levers[path]) for path in _PATHS]

    # Errors along a line of joints mostly cancel, so each gets more than an equal share at first.
    moving = np.sum([each.spread > noise for each in channels], axis=0)
    allowed = tolerance * leg / np.sqrt(np.maximum(tree.most_below(tree.sum_above(moving)), 1))
    while True:
        allowed = np.maximum(allowed, noise)
        curves = [curve for each in channels for curve in each.curves(allowed, tolerance > 0)]
        if not tolerance:
            return curves
        strays = np.zeros(len(sizes))
        for at, played in _readings(tree, curves, len(exact)):
            apart = tree.world(played.matrices()) - exact[at]
            skin = size_of(apart) * SKIN * leg / np.maximum(sizes, vec.TINY)
            strays = np.maximum(strays, (vec.norm(apart[..., :3, 3]) + skin).max(axis=0))
        blamed = (tree.most_below(strays) > tolerance * leg) & (allowed > noise)
        if not blamed.any():
            return curves
        allowed = np.where(blamed, allowed * _TIGHTER, allowed)


def weight_curve(mesh: MeshNode, weights: Array, tolerance: float) -> list[Curve]:
    """Turn (F, T) morph weights into a curve, or into none if they stay at their defaults.

    No weight strays by more than `tolerance`.
    """
    allowed = max(tolerance, ROUNDING)
    if np.abs(weights - mesh.weights).max() <= ROUNDING:
        return []
    if np.ptp(weights, axis=0).max() <= ROUNDING:
        return [Curve(mesh.node, WEIGHTS, weights[:1], np.zeros(1, int), mesh.weights)]

    def error(at: Array, before: Array, after: Array) -> Array:
        return np.abs(_lerp(weights, at, before, after) - weights[at]).max(axis=-1)

    keys = np.arange(len(weights))
    if tolerance:
        keys = keys[_split(error, len(weights), np.array([allowed]))[0]]
    return [Curve(mesh.node, WEIGHTS, weights, keys, mesh.weights)]


@dataclass(frozen=True, eq=False)
class _Channels:
    """One property of every node."""

    tree: NodeTree
    path: str
    values: Array  # (F, N, n)
    levers: Array  # (N,) how far a unit of error moves what is furthest below the node

    @cached_property
    def spread(self) -> Array:
        """How far each node's curve takes anything from where its first frame has it, (N,)."""
        return self._apart(self.values[0])

    @cached_property
    def _from_default(self) -> Array:
        return self._apart(getattr(self.tree.default, self.path))

    def _apart(self, other: Array) -> Array:
        turns = self.path == "rotation"
        gaps = quat.difference(self.values, other) if turns else vec.norm(self.values - other)
        return gaps.max(axis=0) * self.levers  # type: ignore[no-any-return]

    def curves(self, allowed: Array, thin: bool) -> Iterator[Curve]:
        """Yield the curves that are needed, each within its node's `allowed` distance."""
        default, needed = getattr(self.tree.default, self.path), self._from_default > allowed
        for node in np.flatnonzero(needed & (self.spread <= allowed)).tolist():
            yield Curve(node, self.path, self.values[:1, node], np.zeros(1, int), default[node])
        if not len(nodes := np.flatnonzero(needed & (self.spread > allowed))):
            return
        values, frames = self.values[:, nodes], len(self.values)
        values = (quat.continuous(values) if self.path == "rotation" else values).swapaxes(0, 1)
        keep = np.ones((len(nodes), frames), bool)
        if thin:
            keep = _split(self._error(nodes, values), frames, (allowed / self.levers)[nodes])
        for node, own, keys in zip(nodes.tolist(), values, keep, strict=True):
            yield Curve(node, self.path, own, np.flatnonzero(keys), default[node])

    def _error(self, nodes: Array, values: Array) -> Error:
        """Return the error of interpolating these nodes' (C, F, n) values, laid end to end."""
        flat, eulers = values.reshape(-1, values.shape[-1]), self.tree.eulers
        if self.path != "rotation":
            return lambda at, *keys: vec.norm(_lerp(flat, at, *keys) - flat[at])
        rows = zip(nodes.tolist(), values, strict=True)
        angles = np.concatenate([eulers.encode(*row) for row in rows]) if eulers else None

        def error(at: Array, before: Array, after: Array) -> Array:
            blends = (blend(flat, at, before, after) for blend in (_slerp, _nlerp))
            errors = [quat.difference(blended, flat[at]) for blended in blends]
            if angles is not None:
                errors.append(np.abs(_lerp(angles, at, before, after) - angles[at]).sum(axis=-1))
            return np.max(errors, axis=0)

        return error


def _split(error: Error, frames: int, allowed: Array) -> Array:
    """Return which frames to key, (C, frames), for C curves with these (C,) allowed errors.

    This is the method of Ramer, Douglas and Peucker, on all spans of all the curves at once.
    """
    keep = np.zeros((len(allowed), frames), bool)
    keep[:, [0, -1]] = True
    at = np.flatnonzero(~keep)
    # A frame that even its neighbours cannot stand in for, as most of a capture's, needs no search.
    keep.flat[at] = error(at, at - 1, at + 1) > allowed[at // frames]
    at, keys = np.flatnonzero(~keep), np.flatnonzero(keep)
    following = np.searchsorted(keys, at)
    before, after = keys[following - 1], keys[following]
    while len(at):
        errors, begins = error(at, before, after), np.diff(before, prepend=-1) != 0
        starts, span = np.flatnonzero(begins), np.cumsum(begins) - 1
        worst = np.maximum.reduceat(errors, starts)[span]
        cut = np.maximum.reduceat(np.where(errors == worst, at, 0), starts)[span]
        cut = np.where(after - before > _LONG_SPAN, (before + after) // 2, cut)
        bad = worst > allowed[at // frames]
        keep.flat[cut[bad]] = True
        left = bad & (at != cut)
        before, after = np.where(at > cut, cut, before)[left], np.where(at < cut, cut, after)[left]
        at = at[left]
    return keep


def _share(at: Array, before: Array, after: Array) -> Array:
    return (at - before) / np.maximum(after - before, 1)  # type: ignore[no-any-return]


def _lerp(values: Array, at: Array, before: Array, after: Array) -> Array:
    step = values[after] - values[before]
    return values[before] + step * _share(at, before, after)[:, None]  # type: ignore[no-any-return]


def _nlerp(rotations: Array, at: Array, before: Array, after: Array) -> Array:
    return quat.normalize(_lerp(rotations, at, before, after))


def _slerp(rotations: Array, at: Array, before: Array, after: Array) -> Array:
    return quat.slerp(rotations[before], rotations[after], _share(at, before, after))


def _readings(
    tree: NodeTree, curves: list[Curve], frames: int
) -> Iterator[tuple[Array, Transforms]]:
    """Yield frames, and the transforms that the curves give on them, by each way of blending."""
    played = Transforms(*(np.repeat(each[None], frames, 0) for each in vars(tree.default).values()))
    turning, blended = [], np.zeros(frames, bool)
    for curve in curves:
        own = getattr(played, curve.path)[:, curve.node]
        own[:] = curve.values
        if 1 < len(curve.keys) < frames:
            at = np.setdiff1d(np.arange(frames), curve.keys, assume_unique=True)
            following = np.searchsorted(curve.keys, at)
            span = at, curve.keys[following - 1], curve.keys[following]
            if curve.path == "rotation":
                turning.append((curve.node, curve.values, span))
                blended[at] = True
            else:
                own[at] = _lerp(curve.values, *span)
    for node, values, span in turning:
        played.rotation[span[0], node] = _slerp(values, *span)
    yield np.arange(frames), played
    if not len(rows := np.flatnonzero(blended)):
        return

    def on_rows() -> Transforms:
        return Transforms(*(each[rows] for each in vars(played).values()))

    for node, values, span in turning:
        played.rotation[span[0], node] = _nlerp(values, *span)
    yield rows, on_rows()
    if eulers := tree.eulers:
        for node, values, span in turning:
            angles = _lerp(eulers.encode(node, values), *span)
            played.rotation[span[0], node] = eulers.decode(node, angles)
        yield rows, on_rows()
