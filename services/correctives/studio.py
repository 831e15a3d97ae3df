"""Play poses on a rig away from the user's scene, and measure all of its meshes in each."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Action

from ...bridge.anim import actions, sampling
from ...bridge.correctives.puppet import Puppet
from ...bridge.correctives.skin_gauge import SkinGauge
from ...bridge.scene.temp_scene import overridden, staged
from ...bridge.system import bulk
from ...core.correctives.fitting import NEGLIGIBLE, still_wanted
from ...core.errors import PosewrightError
from ...core.math import affine, vec
from ...core.math.vec import Array
from .choice import Subject

_ELSEWHERE = 0.05  # of a mesh's size; a reference that rests further from it is no copy in place


@dataclass(frozen=True, eq=False)
class Reading:
    """Some points of the meshes in one pose. Lengths are shares of the studio's `size`."""

    wanted: Array  # (n, 3): the moves that generated shapes should make
    added: Array  # (n, 3): the moves that driven shape keys make
    slopes: Array  # (n, 3, 3): of the skinning


class Studio:
    """Gauges on a rig's meshes. Their points are numbered on, from one mesh to the next."""

    def __init__(
        self,
        puppet: Puppet,
        subjects: Sequence[Subject],
        ignored: Collection[str],
        scene: Any,
        undo: ExitStack,
    ) -> None:
        self._puppet, self._scene, self._rest = puppet, scene, puppet.poses({}, 1)[0]
        self._counts_keys = [not each.looks_so_now for each in subjects]
        self.show(self._rest)
        self.gauges, self.warnings = list[SkinGauge](), list[str]()
        for each in subjects:
            gauge = SkinGauge(each.mesh, scene, undo)
            if each.other:
                gauge.compare_with_object(each.other, ignored)
            elif each.modifiers:
                gauge.compare_with_modifiers(each.modifiers)
            else:
                gauge.compare_with_smoothing()
            self.gauges.append(gauge)
        scales = [abs(affine.scale_of(np.array(each.mesh.matrix_world))) for each in subjects]
        self.size = max(s * gauge.size for s, gauge in zip(scales, self.gauges, strict=True))
        self.scales = [float(each / self.size) for each in scales]
        self.counts = np.concatenate([each.counts for each in self.gauges])
        self.starts = np.cumsum([0, *(len(each.counts) for each in self.gauges)])
        self.show(self._rest)
        for each, gauge in zip(subjects, self.gauges, strict=True):
            self._check_rest(each, vec.norm(gauge.zero()) / gauge.size)

    def _check_rest(self, subject: Subject, gaps: Array) -> None:
        name = subject.mesh.name
        if subject.other and np.median(gaps) > _ELSEWHERE:
            raise PosewrightError(
                f"At rest, the reference '{subject.other.name}' is not where '{name}' is. "
                "Move it there, and keep its vertices in the same order."
            )
        if gaps.max() > 10 * NEGLIGIBLE:
            self.warnings.append(
                f"The reference differs from '{name}' even at rest. The shapes leave that out."
            )

    def show(self, pose: Array | float, action: Action | None = None) -> Array:
        """Evaluate a pose, or a frame of `action`, and return the pose bones' matrices."""
        rig, scene = self._puppet.rig, self._scene
        if actions.assigned(rig)[0] != (action := None if np.ndim(pose) else action):
            actions.assign(rig, action)
        self._puppet.put(self._rest if action else np.asarray(pose))
        scene.frame_set(int(pose) if action else scene.frame_current)
        shown = rig.evaluated_get(scene.view_layers[0].depsgraph)
        return bulk.read_matrices(shown.pose.bones, "matrix")

    def joined(self, read: Callable[[SkinGauge], Array]) -> Array:
        """Read vectors at all points of all the meshes, (points, 3)."""
        return np.vstack([read(g) * s for g, s in zip(self.gauges, self.scales, strict=True)])

    def read(self, points: Array, counting: bool = True) -> Reading:
        """Measure these points, whose numbers rise, in the pose that is shown.

        With `counting`, what other correctives already do is no longer wanted.
        """
        parts, split = [], np.split(points, np.searchsorted(points, self.starts[1:-1]))
        for number, (gauge, scale) in enumerate(zip(self.gauges, self.scales, strict=True)):
            gaps, added, slopes = gauge.read(split[number] - self.starts[number])
            gaps, added = gaps * scale, added * scale
            counted = counting and self._counts_keys[number] and added.any()
            parts.append((still_wanted(gaps, added) if counted else gaps, added, slopes))
        return Reading(*map(np.concatenate, zip(*parts, strict=True)))


@contextmanager
def studio_for(
    puppet: Puppet, subjects: Sequence[Subject], ignored: Collection[str] = ()
) -> Iterator[Studio]:
    """Give a studio. A reference object loses its `ignored` keys. The caller restores the pose."""
    rig = puppet.rig
    with staged([rig]) as scene, ExitStack() as undo:
        if rig.animation_data is None:
            rig.animation_data_create()
            undo.callback(rig.animation_data_clear)
        undo.callback(actions.assign, rig, *actions.assigned(rig))
        for name, value in sampling.ALONE.items():
            undo.enter_context(overridden(rig.animation_data, name, value))
        yield Studio(puppet, subjects, ignored, scene, undo)
