"""Which source bones drive which of the character's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from ..rig.body.animal import animal_parts
from ..rig.body.appendages import tail_of, wings_of
from ..rig.body.find import run_of_bones
from ..rig.body.model import PARTS, Body
from ..rig.names import FINGERS
from ..settings import LAST_LOD, ChainSettings


@dataclass(frozen=True)
class Chain:
    """A run of source bones and a run of the character's, each as its first and last bone.

    A chain named after a body part (see PARTS) also says which bones are that part.
    """

    name: str
    source: tuple[str, str]
    target: tuple[str, str]
    settings: ChainSettings = field(default_factory=ChainSettings)


@dataclass(frozen=True)
class BoneMap:
    """How two skeletons correspond. With no chains, they are found.

    Offsets are XYZ Euler angles in a character bone's axes.
    """

    chains: Sequence[Chain] | None = None
    offsets: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    controls: Mapping[str, str] = field(default_factory=dict)  # by the deform bone that each moves
    pins: Mapping[str, str] = field(default_factory=dict)  # a bone, and the one that it follows

    def parts(self, side: str) -> dict[str, tuple[str, str]]:
        """Return the first and last bone of each chain, on the "source" or the "target"."""
        return {chain.name: getattr(chain, side) for chain in self.chains or ()}

    def check_names(self, side: str, skeleton: Skeleton) -> None:
        """Refuse a bone name on that side of the map that `skeleton` does not have."""
        uses = {f"Chain '{name}'": ends for name, ends in self.parts(side).items()}
        own = {"Offsets": [*self.offsets], "Pins": [*self.pins, *self.pins.values()]}
        for where, bones in (uses | own if side == "target" else uses).items():
            try:
                for bone in bones:
                    skeleton.index(bone)
            except PosewrightError as error:
                raise PosewrightError(f"{where}: {error}") from None


@dataclass(frozen=True)
class Link:
    """A chain with its bones looked up."""

    name: str
    source: tuple[int, ...]
    target: tuple[int, ...]
    settings: ChainSettings


def default_settings(name: str) -> ChainSettings:
    """Return the settings that a chain of this name starts with."""
    part = name.partition(".")[0].rstrip("0123456789")
    if part == "hips":
        return ChainSettings(translation="SCALED", lod=LAST_LOD)
    lod = 0 if part in FINGERS else 2 if part in ("spine", "back", "rump", "girdle", "leg") else 1
    return ChainSettings(ik=float(part == "leg"), lod=lod)


# Of hips that stay where they are. The parts above them keep their angles to the source's hips.
_STANDING = replace(default_settings("hips"), rotation="NONE", translation="NONE")


def automatic_chains(source: Body, target: Body) -> list[Chain]:
    """Make a chain for each part that both bodies have."""
    pairs = {name: (_nearest_part(source, name), target.parts.get(name)) for name in PARTS}
    pairs["tail"] = tail_of(source), tail_of(target)
    source_wings = wings_of(source)
    pairs |= {name: (source_wings.get(name), bones) for name, bones in wings_of(target).items()}
    if not target.arms:
        parts = animal_parts(source)
        pairs = {name: (parts.get(name), bones) for name, bones in animal_parts(target).items()}
    elif "neck" not in source.parts and "head" in target.parts:
        pairs["head"] = pairs["head"][0], target.parts.get("neck", ()) + target.parts["head"]
    chains = []
    for name, (source_bones, target_bones) in pairs.items():
        own = source.skeleton.real_names(source_bones or ())
        other = target.skeleton.real_names(target_bones or ())
        if own and other:
            settings = default_settings(name)
            if name == "hips" and source.is_legless and not target.is_legless:
                settings = _STANDING
            chains.append(Chain(name, (own[0], own[-1]), (other[0], other[-1]), settings))
    return chains


def _nearest_part(source: Body, name: str) -> tuple[int, ...] | None:
    """Return the source's part, or for a finger that it lacks, the nearest that it has."""
    part, _, side = name.partition(".")
    if part not in FINGERS[1:]:
        return source.parts.get(name)
    nearest = sorted(FINGERS[1:], key=lambda other: abs(FINGERS.index(other) - FINGERS.index(part)))
    return next(filter(None, (source.parts.get(f"{other}.{side}") for other in nearest)), None)


def link_chains(chains: Sequence[Chain], source: Body, target: Body) -> list[Link]:
    """Look up the bones of each chain. Refuse two with one name, or that drive one bone.

    Stand-in bones of the target get links too, so that its body moves as a whole one would. Hips
    with no chain get one that holds them still, or the source's heading would wring the spine.
    """
    links: dict[str, Link] = {}
    owners: dict[int, str] = {}
    for chain in chains:
        if chain.name in links:
            raise PosewrightError(f"Two chains are named '{chain.name}'. Rename one.")
        source_bones, target_bones = (
            run_of_bones(body.skeleton, chain.name, *ends)
            for body, ends in ((source, chain.source), (target, chain.target))
        )
        for bone in target_bones:
            if owners.setdefault(bone, chain.name) != chain.name:
                raise PosewrightError(
                    f"Chains '{owners[bone]}' and '{chain.name}' both drive "
                    f"'{target.skeleton.names[bone]}'. Shorten or remove one."
                )
        if (limb := target.limbs.get(chain.name)) and limb.lower in target.skeleton.stand_ins:
            target_bones = target.parts[chain.name]
        links[chain.name] = Link(chain.name, source_bones, target_bones, chain.settings)
    for name in ("hips", *target.limbs):
        if name in target.lacks - source.lacks - links.keys():
            links[name] = Link(name, source.parts[name], target.parts[name], default_settings(name))
    if "hips" not in links and target.hips not in owners and "hips" in source.parts:
        links["hips"] = Link("hips", source.parts["hips"], target.parts["hips"], _STANDING)
    return list(links.values())
