"""Make the same pose driver for the other side of a rig."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..errors import PosewrightError
from ..math.vec import Array
from ..rig import names
from ..rig.mirror import Mirror
from .model import Driver, Output, Transform


def other_name(name: str) -> str:
    """Name a driver's mirror image: swap its side, or else add or drop "Mirrored"."""
    other = names.opposite(name)
    other = other if other != name else name.removesuffix(" Mirrored")
    return other if other != name else f"{name} Mirrored"


def side_of(driver: Driver, mirror: Mirror) -> str:
    """Return "L" or "R" if a driver reads bones of that side and not the other's, or else "".

    Where names do not tell, the left is the side toward +X.
    """
    skeleton, sides = mirror.skeleton, set()
    for bone in map(skeleton.index, driver.all_sources):
        if (other := mirror.partners[bone]) != bone:
            across = skeleton.heads[bone] - mirror.reflect(skeleton.heads[bone])
            guess = "L" if across[np.abs(mirror.normal).argmax()] > 0 else "R"
            sides.add(names.parse(skeleton.names[bone]).side or (guess if other >= 0 else ""))
    return sides.pop() if len(sides := sides - {""}) == 1 else ""


def mirrored(driver: Driver, mirror: Mirror, output: Callable[[Output], Output]) -> Driver:
    """Return a driver's mirror image. `output` finds an output's counterpart.

    Centre bones mirror onto themselves. The caller gives a combination its parents.
    """
    skeleton = mirror.skeleton

    def partner(name: str) -> str:
        if (other := mirror.partners[skeleton.index(name)]) < 0:
            raise PosewrightError(
                f"Pose driver '{driver.name}' cannot be mirrored: '{name}' has no partner on the "
                "other side. Add one, or take it out of the driver."
            )
        return skeleton.names[other]

    def change(name: str) -> Array:
        return mirror.axes_change(skeleton.index(name), skeleton.index(partner(name)))

    def reflection(name: str, values: Transform) -> tuple[Transform, Array]:
        matrix, quaternion = change(name), values.quaternion
        scale = np.array(values.scale)[np.abs(matrix).argmax(axis=1)]
        turn = np.append(quaternion[0], -matrix @ quaternion[1:])
        return Transform.of(matrix @ values.location, turn, scale), turn

    def source(name: str, values: Transform) -> Transform:
        image, turn = reflection(name, values)
        return image.wound_like(turn, axis)

    def across(bones: Mapping[str, Transform]) -> dict[str, Transform]:
        return {partner(name): reflection(name, values)[0] for name, values in bones.items()}

    first, settings = driver.all_sources[0], driver.settings
    along = change(first)[:, "XYZ".index(settings.twist_axis)]
    axis = "XYZ"[np.abs(along).argmax()]
    reverses_twist = along[np.abs(along).argmax()] > 0
    seam = math.tau - settings.twist_seam if reverses_twist else settings.twist_seam
    targets = [
        replace(
            target,
            name=names.opposite(target.name),
            sources=list(map(source, driver.sources, target.sources)),
            outputs=list(map(output, target.outputs)),
            bones=across(target.bones),
            controls=across(target.controls),
            factors=list(map(names.opposite, target.factors)),
            link="",
            link_action=None,
        )
        for target in driver.targets
    ]
    return Driver(
        name=other_name(driver.name),
        sources=list(map(partner, driver.sources)),
        settings=replace(settings, twist_axis=axis, twist_seam=max(seam, 0.0)),
        eval_bone=driver.eval_bone and partner(driver.eval_bone),
        median=reflection(first, driver.median)[0],
        listed=list(map(partner, driver.listed)),
        targets=targets,
    )
