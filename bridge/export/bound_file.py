"""A character's file, with its nodes tied to the bones, objects and shape keys in Blender."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from bpy.types import Object

from ...core.export.binding import Binding, is_imported_name
from ...core.export.nodes import MeshNode, NodeTree
from ...core.math import affine
from ...core.math.vec import FLAT
from ...core.rig import names
from ..anim import actions
from ..rig import constrained_bones
from .character_file import CharacterFile


@dataclass(frozen=True, eq=False)
class Morphs:
    """A mesh's shape keys, and the morph targets that they are in the file."""

    obj: Object
    mesh: MeshNode
    keys: Mapping[int, str]  # the name of the shape key, by the target's number

    @classmethod
    def match(cls, obj: Object, mesh: MeshNode) -> "Morphs":
        free, keys = shape_key_names(obj), {}
        for is_same in (str.__eq__, is_imported_name):
            for target, given in enumerate(mesh.targets):
                found = (key for key in free for name in given if is_same(key, name))
                if target not in keys and (key := next(found, None)) is not None:
                    keys[target] = free.pop(free.index(key))
        return cls(obj, mesh, keys)


@dataclass(frozen=True, eq=False)
class BoundFile:
    """The parts of the `binding` are the rig's bones, then the `props`, and last the rig."""

    file: CharacterFile
    binding: Binding
    props: Sequence[Object]  # objects of the character that have a motion of their own
    morphs: Sequence[Morphs]

    @cached_property
    def tree(self) -> NodeTree:
        return self.file.tree()

    @cached_property
    def top_bones(self) -> list[int]:
        """List the nodes of the bones that have no bone above them."""
        nodes = self.binding.nodes[: -1 - len(self.props)]
        bones = nodes[nodes >= 0].tolist()
        return [node for node in bones if self.tree.parents[node] not in bones]

    @property
    def carrier_is_root(self) -> bool:
        """Tell whether the armature object is the file's root, as importers make it of some."""
        carrier = self.binding.carrier
        return carrier >= 0 and names.parse(self.tree.names[carrier]).part == "root"

    def with_root(self) -> "BoundFile":
        """Add a joint on the floor under the armature's origin, to carry the object's motion."""
        tree, binding = self.tree, self.binding
        taken = {name.casefold() for name in tree.names}
        name = next(n for i in count() if (n := f"root{i or ''}") not in taken)
        parent = tree.parents[self.top_bones[0]]
        above = np.eye(4) if parent < 0 else tree.default_world[parent]
        to_world = self.file.to_world @ above
        place = affine.transform(np.linalg.inv(to_world), to_world[:3, 3] * FLAT)
        root = self.file.add_root(name, self.top_bones, place)
        nodes, offsets = binding.nodes.copy(), binding.offsets.copy()
        nodes[-1] = root
        at_home = binding.to_file @ binding.home
        offsets[-1] = np.linalg.inv(at_home) @ self.file.tree().default_world[root]
        return replace(self, binding=replace(binding, nodes=nodes, offsets=offsets))


def shape_key_names(obj: Object) -> list[str]:
    """List a mesh's shape keys, without its basis."""
    keys = getattr(obj.data, "shape_keys", None) if obj.type == "MESH" else None
    return list(keys.key_blocks.keys()[1:]) if keys else []


def is_animated(owner: Object) -> bool:
    """Tell whether keys or drivers may change an object, or a mesh's shape keys."""
    data = owner.animation_data
    return bool(data and (actions.assigned(owner)[0] or data.nla_tracks or data.drivers))


def has_own_motion(obj: Object) -> bool:
    """Tell whether an object may move other than with its parent, or with the skin."""
    skinned = any(each.type == "ARMATURE" for each in obj.modifiers)
    moved = is_animated(obj) or constrained_bones.has_constraints(obj)
    return moved and not skinned
