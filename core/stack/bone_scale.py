"""Give a character's bones the scale that is animated on the source's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..anim.skeleton import Skeleton
from ..controls.rig import ControlRig
from ..errors import listing
from ..math import quat
from ..math.vec import Array
from ..retarget.solve import Retargeted
from ..rig import names
from ..rig.mirror import find_mirror
from .extras import Extras
from .recipe import Recipe
from .run import Result
from .sources import StackSource

SAME_AXIS = np.cos(np.radians(25))  # axes this near count as one, as rigs roll bones a little
MOST_SHEAR = 0.1  # of the largest scale; more is a visibly different shape
SMALLEST_SIZE = 1e-3  # a bone that is scaled to nothing cannot be made up for


@dataclass(frozen=True, eq=False)
class Scales:
    values: dict[str, Array] = field(default_factory=dict)  # (F, 3) by the character's bone
    warnings: list[str] = field(default_factory=list)


def transfer_scale(
    extras: Extras,
    result: Result,
    rig: Skeleton,
    recipe: Recipe,
    pinned: Collection[str],
    controls: ControlRig | None,
) -> Scales:
    """Return the scale channels of the character's bones, and a warning for all that is left out.

    `extras` are on the result's frames, `rig` has the armature's own hierarchy, and `pinned` has
    the sides of the hands that pins hold.
    """
    retargeted, mode = result.retargeted, recipe.retarget.bone_scale
    if retargeted is None or not extras.scales:
        return Scales()
    source, made_up = retargeted.source.body.skeleton, retargeted.motion.body.skeleton.stand_ins
    pairs = [(theirs, ours) for theirs, ours in _pairs(retargeted) if ours not in made_up]
    values: dict[str, Array] = {}
    skewed = []
    mirror = find_mirror(rig) if recipe.mirrors else None
    for theirs, ours in pairs:
        if (scale := _own_scale(extras, source, theirs)) is None:
            continue
        bone = rig.index(retargeted.motion.body.skeleton.names[ours])
        axes = _axes_between(retargeted, theirs, ours)
        if mirror and (other := mirror.partners[bone]) >= 0:
            axes, bone = rig.axes[other].T @ mirror.matrix @ rig.axes[bone] @ axes, other
        scale, fits = _in_axes(scale, axes)
        values[rig.names[bone]] = values.get(rig.names[bone], 1.0) * scale
        skewed += [] if fits else [rig.names[bone]]

    warnings = []
    mapped = {source.names[theirs] for theirs, _ in pairs}
    if loose := [name for name in extras.scales if name not in mapped and _shows(source, name)]:
        warnings.append(
            f"The source scales {listing(loose, 3)}, which no chain has, so that is left out. Add "
            "a chain, or key the scale on a layer."
        )
    bearing = [name for name in values if name in _bearing(retargeted, rig, pinned)]
    if values and (mode == "NONE" or controls):
        mend = "Key it on a layer, as controls do not take it."
        mend = mend if controls else "Set Bone Scale to Automatic to copy it."
        return Scales({}, [*warnings, f"The scale of {listing(values, 3)} is left out. {mend}"])
    if bearing and mode == "ALL":
        warnings.append(
            f"The scale of {listing(bearing, 3)} moves the feet or a pinned hand, which the "
            "figures do not show. Set Bone Scale to Automatic to keep those in place."
        )
    elif bearing:
        values = {name: scale for name, scale in values.items() if name not in bearing}
        warnings.append(
            f"The scale of {listing(bearing, 3)} is left out, as it would move the feet or a "
            "pinned hand. Set Bone Scale to All to copy it."
        )
    if skewed := [name for name in skewed if name in values]:
        warnings.append(
            f"The source's uneven scale is copied only roughly to {listing(skewed, 3)}, whose axes "
            "point other ways. Roll that bone as the source's is, or key the scale on a layer."
        )
    return Scales(values, warnings)


def _shows(source: Skeleton, name: str) -> bool:
    """Tell whether a bone's scale is seen, and is not how a control rig stretches a limb."""
    if names.parse(name).part in ("thigh", "shin", "upper_arm", "forearm"):
        return False
    return name not in source.names or source.deforms(source.index(name))


def without_scaled_shifts(source: StackSource, extras: Extras) -> StackSource:
    """Take out of the translations that chains copy what a scaled parent adds to them.

    Or a prop in a hand that grows would be pushed out twice, once by that and once by the hand.
    """
    retargeted, motion, moves = source.retargeted, source.motion, {}
    if retargeted is None or not extras.scales:
        return source
    clip, timed = retargeted.source.clip, extras.played(len(motion.clip), motion)
    for link in retargeted.links:
        mode = link.settings.translation
        if link.name == "hips" or mode not in ("SCALED", "ABSOLUTE"):
            continue
        factor = link.settings.weight * (retargeted.scale if mode == "SCALED" else 1.0)
        for theirs, ours in zip(link.source, link.target, strict=False):
            if (size := _inherited_size(timed, clip.skeleton, theirs)) is not None:
                offset = (
                    clip.positions[:, theirs] - clip.positions[:, clip.skeleton.parents[theirs]]
                )
                moves[ours] = factor * offset * (1 / size - 1)
    moves = {
        bone: move for bone, move in moves.items() if bone not in motion.body.skeleton.connected
    }
    return replace(source, motion=replace(motion, clip=motion.clip.reposed({}, moves)))


def _pairs(retargeted: Retargeted) -> Iterator[tuple[int, int]]:
    """Yield each source bone of a chain, with the character's bone at the same place along it."""
    source, body = retargeted.source.body, retargeted.motion.body
    for link in retargeted.links:
        if link.name in source.limbs and link.name in body.limbs:
            limbs = source.limbs[link.name], body.limbs[link.name]
            yield from zip(limbs[0].bones, limbs[1].bones, strict=False)
        else:
            places = np.linspace(len(link.target) - 1, 0, len(link.source)).round().astype(int)
            yield from zip(link.source[::-1], (link.target[each] for each in places), strict=True)


def _own_scale(extras: Extras, source: Skeleton, bone: int) -> Array | None:
    """Return the scale, (F, 3), that a source bone would have if it inherited its parent's."""
    scale = extras.scales.get(source.names[bone])
    if source.names[bone] not in extras.unscaled:
        return scale
    if (size := _inherited_size(extras, source, bone)) is None:
        return scale
    return (np.ones(3) if scale is None else scale) / size


def _inherited_size(extras: Extras, source: Skeleton, bone: int) -> Array | None:
    """Return the even scale, (F, 1), that a source bone's parent has, unless that is constant."""
    size = None
    for above in (source.names[each] for each in source.above(bone)):
        if above in extras.scales:
            own = np.cbrt(np.abs(extras.scales[above].prod(axis=1, keepdims=True)))
            size = np.maximum(own, SMALLEST_SIZE) * (1.0 if size is None else size)
        if above in extras.unscaled:
            break
    return size


def _axes_between(retargeted: Retargeted, theirs: int, ours: int) -> Array:
    """Return the source bone's axes as columns in the character's bone's, (3, 3), as both pose."""
    posed = [
        quat.mul(clip.rotations[:, bone], clip.skeleton.orientations[bone])
        for clip, bone in ((retargeted.motion.clip, ours), (retargeted.source.clip, theirs))
    ]
    return quat.to_matrix(quat.mean(quat.mul(quat.inverse(posed[0]), posed[1])))


def _in_axes(scale: Array, axes: Array) -> tuple[Array, bool]:
    """Express an (F, 3) scale in other axes, and tell whether those can hold it without shear."""
    if (np.abs(axes).max(axis=1) > SAME_AXIS).all():
        return scale[:, np.abs(axes).argmax(axis=1)], True
    matrices = np.einsum("ij,fj,kj->fik", axes, scale, axes)
    along = np.einsum("fii->fi", matrices).copy()
    shear = np.abs(matrices - along[..., None] * np.eye(3)).max()
    return along, bool(shear <= MOST_SHEAR * np.abs(scale).max())


def _bearing(retargeted: Retargeted, rig: Skeleton, pinned: Collection[str]) -> set[str]:
    """Name the bones whose scale would move a sole, or the palm of a pinned hand."""
    body = retargeted.motion.body
    ends = [leg.bones[-1] if leg.toe is None else leg.toe for leg in body.legs]
    ends += [arm.bones[-1] for arm in body.arms if arm.side in pinned]
    real = (bone for bone in ends if bone not in body.skeleton.stand_ins or body.rigid_limbs)
    joints = map(rig.index, body.skeleton.real_names(body.skeleton.with_ancestors(real)))
    return {rig.names[bone] for bone in rig.with_ancestors(joints)}
