"""Make the same pose driver for the other side of a rig."""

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


def mirrored(driver: Driver, mirror: Mirror, output: Callable[[Output], Output]) -> Driver:
    """Return a driver's mirror image. `output` finds an output's counterpart.

    Centre bones mirror onto themselves.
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

    def reflected(name: str, values: Transform) -> Transform:
        matrix, quaternion = change(name), values.quaternion
        scale = np.array(values.scale)[np.abs(matrix).argmax(axis=1)]
        return Transform.of(
            matrix @ values.location, np.append(quaternion[0], -matrix @ quaternion[1:]), scale
        )

    def across(bones: Mapping[str, Transform]) -> dict[str, Transform]:
        return {partner(name): reflected(name, values) for name, values in bones.items()}

    targets = [
        replace(
            target,
            name=names.opposite(target.name),
            sources=list(map(reflected, driver.sources, target.sources)),
            outputs=list(map(output, target.outputs)),
            bones=across(target.bones),
            controls=across(target.controls),
        )
        for target in driver.targets
    ]
    first = driver.sources[0]
    axis = "XYZ"[np.abs(change(first)[:, "XYZ".index(driver.settings.twist_axis)]).argmax()]
    return Driver(
        name=other_name(driver.name),
        sources=list(map(partner, driver.sources)),
        settings=replace(driver.settings, twist_axis=axis),
        eval_bone=driver.eval_bone and partner(driver.eval_bone),
        median=reflected(first, driver.median),
        listed=list(map(partner, driver.listed)),
        targets=targets,
    )
