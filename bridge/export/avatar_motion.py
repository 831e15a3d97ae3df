"""Read a shot as the human bones and the expressions that a VRM Animation holds."""

from ...core.errors import PosewrightError, listing
from ...core.export import vrma
from ...core.export.binding import pose_nodes
from ...core.export.gltf_file import GltfFile
from ...core.formats.gltf import MISSHAPEN
from ...core.math.vec import Array
from ...core.rig.body.animal import find_any_body
from ..anim.sampling import Progress
from .bound_file import BoundFile
from .character import ExportedRig
from .clean_file import metres_per_unit
from .playback import play
from .shots import Shot


def of_body(character: ExportedRig, shot: Shot, progress: Progress | None) -> vrma.HumanMotion:
    """Read the motion of any humanoid, whose bones are found."""
    clip = character.body_clip(shot, progress)
    body = find_any_body(clip.skeleton, None if clip.skeleton.skin else clip)
    return vrma.from_body(body, body.playing(clip)).scaled(metres_per_unit())


def of_avatar(
    character: ExportedRig, bound: BoundFile, shot: Shot, progress: Progress | None
) -> tuple[vrma.HumanMotion, list[tuple[vrma.Expression, Array]]]:
    """Read the motion of the bones and expressions that the character's VRM declares."""
    assert isinstance(bound.file, GltfFile)
    played = play(character.rig, shot, bound.binding.home, bound.props, bound.morphs, progress)
    names, weights, document = {}, {}, bound.file.document
    for morphs, values in zip(bound.morphs, played.weights, strict=True):
        for target, name in morphs.keys.items():
            names[morphs.mesh.node, target] = name
            weights[morphs.mesh.node, target] = values[:, target] - morphs.mesh.weights[target]
    motion = pose_nodes(bound.tree, bound.binding, played.worlds)
    try:
        faces, lost = vrma.express(vrma.expressions_of(document), weights)
        human = vrma.from_vrm(document, bound.tree, motion)
    except MISSHAPEN:
        raise PosewrightError(
            f"The VRM of '{character.rig.name}' does not list its bones and expressions as VRM "
            "asks. Export it again, or clear Original to have the bones found."
        ) from None
    if lost:
        character.warn(
            f"The shape keys {listing((names[each] for each in lost), 3)} are left out, since "
            "a VRMA holds only the avatar's expressions. Write a .vrm or a .glb to keep them."
        )
    return human, faces
