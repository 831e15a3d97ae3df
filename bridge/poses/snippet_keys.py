"""Key a snippet into the actions of a rig and of its shape keys."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import FCurve, Object

from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.poses import key_fit
from ...core.poses import keys as model
from ...core.poses.keys import SAME_FRAME, Keys
from ..anim import actions, keyframes, sampling
from ..anim.actions import Track
from ..rig import skinning
from ..system.bulk import read_floats
from . import played
from .applier import Change
from .values import action_times, keyed_curves

MODES = ("REPLACE", "MERGE", "PUSH")

# How far keys on the animator's frames may miss a blended or retargeted curve.
ROTATION_TOLERANCE = 0.002  # about 0.2° of a quaternion, and 0.1° of an angle
LOCATION_TOLERANCE = 5e-4  # share of the rig's size, so 1 mm on a person
OTHER_TOLERANCE = 0.002  # of a scale, a shape key or a property


@dataclass(frozen=True, eq=False)
class _Wanted:
    """What one channel is to play on the snippet's frames, and the keys that do so."""

    change: Change
    index: int
    keys: Keys | None  # from frame 0; None for a value that is only held
    tolerance: float = 0.0


@dataclass(eq=False)
class Insertion:
    """Keys a snippet on these scene `frames`, in one of the MODES, and notes what it had to do."""

    rig: Object
    frames: Array
    mode: str
    timing: Keys | None  # of the whole snippet
    blended: bool  # what the rig already plays has a part in the result
    sampled: set[str] = field(default_factory=set)  # groups that got a key on each frame
    modified: set[str] = field(default_factory=set)  # groups with a modifier on a changed curve
    unpushed: set[str] = field(default_factory=set)  # groups with a locked curve that stayed

    def key(self, changes: list[Change]) -> None:
        """Key these changes, each of which has a row for every frame."""
        roots = pushed_roots(self.rig) if self.mode == "PUSH" else []
        by_root: dict[Any, list[Change]] = {root: [] for root in roots}
        for change in changes:
            by_root.setdefault(change.root, []).append(change)
        for root, own in by_root.items():
            times = action_times(root, self.frames)
            if played.is_mixed(root) or times[-1] < times[0]:
                self._sample(root, own)
            else:
                self._key_action(root, own, times)
            root.update_tag()

    def _sample(self, root: Any, changes: list[Change]) -> None:
        """Key every frame, as the keys that the NLA needs depend on what its strips play there."""
        several = len(self.frames) > 1
        if several:
            changes = [each for each in changes if not key_fit.are_same(each.before, each.after)]
            self.sampled |= {each.group for each in changes}
        tracks = (
            Track(c.group, c.path, c.after[:, i, None], i) for c in changes for i in c.indices
        )
        played.insert(root, tracks, self.frames, guarded=several)

    def _key_action(self, root: Any, changes: list[Change], times: Array) -> None:
        keyed = keyed_curves(root)
        wanted = [
            each
            for change in changes
            for each in self._wanted(change, {c.array_index: c for c in keyed.get(change.path, ())})
        ]
        if self.mode == "PUSH":
            self._push(root, {(each.change.path, each.index) for each in wanted})
        if wanted:
            action = actions.ensure_assigned(root)
            curve_of = actions.curve_maker(action, root)
            for each in wanted:
                curve = curve_of(each.change.group, each.change.path, each.index)
                if curve.is_empty:
                    curve.update_autoflags(root)  # so that a whole number plays as one
                if keyframes.has_modifiers(curve):
                    self.modified.add(each.change.group)
                self._splice(curve, each, times)
            action.update_tag()

    def _wanted(self, change: Change, existing: dict[int, FCurve]) -> Iterator[_Wanted]:
        """Yield the channels of a property that need keys, with the snippet's own if they serve."""
        if len(self.frames) == 1:
            for index in change.indices:
                key = Keys.at(np.zeros(1), change.after[:, index], model.BEZIER, model.KEYFRAME)
                yield _Wanted(change, index, key)
            return
        unfitted = []
        for index in change.indices:
            values, curve = change.after[:, index], change.curves.get(index)
            keys = key_fit.rescaled(curve, values) if curve else None
            same = key_fit.are_same(values, change.before[:, index])
            if same and self._is_done(change.root, existing.get(index), keys, values):
                continue
            if keys is not None:
                yield _Wanted(change, index, keys)
            elif np.ptp(values) > key_fit.rounding(values):
                unfitted.append(index)
            elif self.mode != "MERGE" or index not in existing:
                yield _Wanted(change, index, None)
        if unfitted:
            yield from self._fitted(change, unfitted, list(existing.values()))

    def _is_done(self, root: Any, curve: FCurve | None, keys: Keys | None, values: Array) -> bool:
        """Tell whether a channel that already plays `values` is to stay as it is."""
        if curve is None or self.mode == "PUSH":
            return keys is None
        if self.blended or keyframes.has_modifiers(curve):
            return True
        own = model.cut(self._from_start(root, curve), values)
        if keys is None:  # a held value replaces keys, but one that the snippet lacks may move
            return not len(own) or bool(np.ptp(values) > key_fit.rounding(values))
        own = model.without_holds(own)
        return len(own) == len(keys) and bool(
            (own.styles == keys.styles).all() and key_fit.are_same(own.points, keys.points)
        )

    def _from_start(self, root: Any, curve: FCurve) -> Keys:
        """Read a curve's keys, with their frames counted as the snippet's are."""
        first, second = action_times(root, self.frames[:2])
        return keyframes.read(curve).retimed(-first).retimed(0.0, 1 / (second - first))

    def _fitted(
        self, change: Change, indices: list[int], existing: list[FCurve]
    ) -> Iterator[_Wanted]:
        """Key new values on the property's own key frames, or else on those of the snippet."""
        own = [curve.keys for curve in change.curves.values()]
        if self.blended and self.mode != "PUSH":
            own += [self._from_start(change.root, curve) for curve in existing]
        values = change.after[:, indices]
        tolerance = self._tolerance(change.path) if own or self.timing else 0.0
        tolerance = max(tolerance, key_fit.rounding(values))
        found, sampled = key_fit.fitted(values, model.timing_of(own), tolerance)
        if self.timing and (sampled or not own):
            other = key_fit.fitted(values, model.timing_of([*own, self.timing]), tolerance)
            if not own or len(other[0][0]) < len(found[0]):
                found, sampled = other
        if sampled:
            self.sampled.add(change.group)
        for index, keys in zip(indices, found, strict=True):
            yield _Wanted(change, index, keys, tolerance / 2)

    def _tolerance(self, path: str) -> float:
        name = path.rpartition(".")[2]
        if name == "location":
            return LOCATION_TOLERANCE * self._size
        return ROTATION_TOLERANCE if name.startswith("rotation_") else OTHER_TOLERANCE

    @cached_property
    def _size(self) -> float:
        """The rig's greatest extent at rest, in its own units."""
        ends = [read_floats(self.rig.data.bones, end, 3) for end in ("head_local", "tail_local")]
        return float(np.ptp(np.vstack(ends), axis=0).max())

    def _splice(self, curve: FCurve, wanted: _Wanted, times: Array) -> None:
        """Put a channel's keys among those of its curve, and hold its ends if those need it."""
        values, old = wanted.change.after[:, wanted.index], keyframes.read(curve)
        kept = old if self.mode == "MERGE" else old.take(~old.within(times[0], times[-1]))
        if wanted.keys is None:
            how = int(old.styles[0, model.INTERPOLATION]) if len(old) else model.BEZIER
            new = Keys.at(times[:1], values[:1], how)
        else:
            new = wanted.keys.retimed(times[0], times[1] - times[0] if len(times) > 1 else 1.0)
        kept = kept if len(kept) else new.take(slice(0))
        for _ in range(3):  # as it is, and then with each end that strays held
            keys = kept.joined(new)
            own = np.isin(keys.times, new.times)
            keyframes.write_settled(curve, keys, own[:-1] & own[1:], wanted.tolerance)
            gaps = times < new.times[0] - SAME_FRAME, times > new.times[-1] + SAME_FRAME
            strays = [gap.any() and not _plays(curve, times[gap], values[gap]) for gap in gaps]
            if self.mode == "MERGE" or not any(strays):
                break
            new = model.held_to(new, *(times[e] if strays[e] else None for e in (0, -1)))
        keyframes.select(curve, own)

    def _push(self, root: Any, spared: set[tuple[str, int]]) -> None:
        """Move every key from the first frame on past the snippet.

        A curve that is not `spared` holds its value meanwhile, and then goes on as it did.
        """
        action, frame, length = actions.assigned(root)[0], self.frames[0], len(self.frames)
        for curve in actions.curves(action, root) if action else ():
            keys, group = keyframes.read(curve), curve.group.name if curve.group else "Other"
            later = keys.times > frame - SAME_FRAME
            if curve.data_path.startswith(actions.SETTINGS_PATH):
                continue
            if keyframes.has_modifiers(curve):
                self.modified.add(group)
            if not later.any():
                continue
            if actions.is_locked(curve):
                self.unpushed.add(group)
            elif (curve.data_path, curve.array_index) in spared or _is_level_at(keys, frame):
                keys.points[later, :, 0] += length
                keyframes.write(curve, keys)
            else:
                keys = model.with_hold(_with_key_at(curve, keys, frame), frame, length)
                keyframes.write_settled(curve, keys, np.ones(len(keys) - 1, bool))
        if action:
            action.update_tag()


def _plays(curve: FCurve, times: Array, values: Array) -> bool:
    return key_fit.are_same(values, actions.sample(curve, times))


def _is_level_at(keys: Keys, frame: float) -> bool:
    """Tell whether a curve stays level if the keys from `frame` on, of which it has some, move."""
    if not (after := int(np.searchsorted(keys.times, frame - SAME_FRAME))):
        return True
    pair = keys.take([after - 1, after])
    if pair.styles[0, model.INTERPOLATION] == model.CONSTANT:
        return not (pair.within(frame, frame).any() and np.ptp(pair.values))
    return not np.ptp(pair.points.reshape(-1, 2)[1:5, 1])


def _with_key_at(curve: FCurve, keys: Keys, frame: float) -> Keys:
    """Add a key that keeps the curve's shape, or else one on each frame of that segment."""
    if (found := model.split(keys, frame, curve.evaluate(frame))) is not None:
        return found
    after = int(np.searchsorted(keys.times, frame))
    frames = np.arange(np.floor(keys.times[after - 1]) + 1, keys.times[after] - SAME_FRAME)
    frames = np.union1d(frames, [frame])
    keys.styles[after - 1, model.INTERPOLATION] = model.LINEAR
    return keys.joined(Keys.at(frames, np.array([*map(curve.evaluate, frames)]), model.LINEAR))


def pushed_roots(rig: Object) -> list[Any]:
    """List what must move together to stay in step: the rig, its data and its shape keys."""
    data = [rig.data] if rig.data.animation_data else []
    return [rig, *data, *dict.fromkeys(skinning.shape_keys_of(rig).values())]


def check_pushable(rig: Object) -> None:
    """Raise if some of the character's motion is in NLA strips, which would be left behind."""
    for root in pushed_roots(rig):
        if sampling.nla_strips(root) or played.is_mixed(root):
            raise PosewrightError(
                f"'{root.name}' plays layers or NLA strips, which Push would leave behind. "
                "Merge them into one action first, or insert the snippet with Replace."
            )
