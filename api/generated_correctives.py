"""Generate corrective shape keys and the pose drivers that fade them in."""

from collections.abc import Sequence

from bpy.types import Action, Object

from ..core.correctives.settings import GenerateSettings
from ..services.correctives.generate import GenerateReport, generate
from ..services.pose_driver.changes import bone_names


def generate_correctives(
    rig: Object,
    bones: Sequence[str] | None = None,
    *,
    shapes: int = GenerateSettings.shapes,
    reference: str | Object = GenerateSettings.reference,
    action: Action | None = None,
    meshes: Sequence[Object] | None = None,
) -> GenerateReport:
    """Fit shape keys and pose drivers that make linear skinning look like a better deformation.

    The meshes' own Preserve Volume and Corrective Smooth are switched off, with a warning. What an
    earlier call made for these bones is replaced, unless it has been changed since. Other
    correctives are kept, and count toward the result.

    Args:
        rig: The armature.
        bones: The names of the joints' bones, or of their controls. The default is the body's main
            joints, and any other skinned bone that the action turns.
        shapes: The most shapes to make. Each is a pose driver, and a shape key of the same name on
            each mesh that needs it.
        reference: "PRESERVE_VOLUME", "CORRECTIVE_SMOOTH", or a copy of one of the meshes with any
            deforming modifiers. "AUTO" is whichever of the first two the character has on, or
            else "PRESERVE_VOLUME".
        action: An action whose poses are fitted, besides those from the joints' ranges.
        meshes: The default is all that the rig deforms.

    Returns:
        The drivers and keys, the distance from the reference before and after, and warnings.

    Raises:
        PosewrightError: An argument is wrong or past a limit, the rig or its meshes cannot be
            edited, a pose driver is broken or solo, or there is nothing to correct.
    """
    other = reference if isinstance(reference, Object) else None
    settings = GenerateSettings(shapes, "OBJECT" if other else reference)  # type: ignore[arg-type]
    named = None if bones is None else bone_names(bones, "bones")
    return generate(rig, named, settings, other, action, meshes)
