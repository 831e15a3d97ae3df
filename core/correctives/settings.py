"""The settings of Generate Correctives, declared as in core/settings.py."""

from dataclasses import dataclass

from ..limits import MOST_GENERATED_SHAPES
from ..settings import Checked, setting


@dataclass(frozen=True)
class GenerateSettings(Checked):
    """Generate Correctives."""

    shapes: int = setting(
        40,
        "Shapes",
        "The largest number of shapes to make. A shape that is on several meshes counts once",
        1,
        MOST_GENERATED_SHAPES,
    )
    reference: str = setting(
        "AUTO",
        "Look Like",
        "The deformation that the shapes imitate",
        choices={
            "AUTO": (
                "Automatic",
                "The character's own Preserve Volume and Corrective Smooth, which are then "
                "switched off. If it has neither, Preserve Volume is used",
            ),
            "PRESERVE_VOLUME": (
                "Preserve Volume",
                "The Armature modifier's Preserve Volume, which is dual quaternion skinning",
            ),
            "CORRECTIVE_SMOOTH": (
                "Corrective Smooth",
                "The mesh's own Corrective Smooth modifier, or else a moderate one",
            ),
            "OBJECT": (
                "Other Object",
                "A copy of the mesh, with the same vertices and any deforming modifiers",
            ),
        },
    )
