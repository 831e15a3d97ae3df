"""Pose a character with a source's motion, and set it in the world."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..analysis.root import rig_left
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import FLAT, LEFT, UP
from ..rig.body.animal import animal_parts, as_biped, find_animal, up_of
from ..rig.body.find import find_body
from ..rig.body.model import Body, other_side
from ..rig.body.partial import find_humanoid
from ..rig.reference import bearing
from ..settings import RetargetSettings
from ..skin.cues import SkinCues
from ..skin.find_cues import find_cues, supports_of
from ..skin.shape import build_shape
from .carriage import unpaired_bones
from .chains import Chain, Link, automatic_chains
from .character import Character
from .options import RetargetOptions
from .paws import with_steps_joined
from .retargeter import Retargeter
from .source import Source, analyse_source, left_of

START_HEADING = 0.25  # seconds over which the way that a clip starts facing is averaged


@dataclass(frozen=True, eq=False)
class Retargeted:
    """A retargeted motion, with what the report tells of it."""

    motion: Motion
    source: Source  # turned as the character is
    body: Body  # all of the character; the motion has only the bones that matter
    reference: vec.Array  # (B, 4) the rotations of its bones to the reference pose
    rest_pose: str  # in words
    chains: Sequence[Chain]
    links: Sequence[Link]  # those that run
    scale: float  # character units for each of the source's
    advice: list[str]  # warnings


def find_character(
    source: Skeleton, rig: Skeleton, options: RetargetOptions, clip: Clip | None = None
) -> tuple[Character, Body | None]:
    """Find the body of `rig`. If it and the `source` are both animals, return that body too.

    The source's `clip` can show an animal whose rest pose does not.
    """
    bone_map, settings = options.bone_map, options.retarget
    bone_map.check_names("source", source)
    bone_map.check_names("target", rig)
    if bone_map.chains is not None and not bone_map.chains:
        raise PosewrightError("There are no chains, so nothing would move. Add some.")
    given, left = bone_map.parts("target"), left_of(settings.target_facing)
    humanoid, animal = _readings(rig, settings, tuple((name, *e) for name, e in given.items()))
    source_animal = find_animal(
        source, bone_map.parts("source"), left_of(settings.source_facing), clip if animal else None
    )
    if animal and source_animal:
        if animal.body.limbs.keys() != source_animal.limbs.keys():
            raise PosewrightError(
                f"'{source.name}' has {len(source_animal.legs)} legs and '{rig.name}' has "
                f"{len(animal.body.legs)}. Add chains named leg.L, leg.R, leg2.L and so on to "
                "pair them."
            )
        return animal, source_animal
    if animal and not given:
        body = find_humanoid(rig, left=left, given=as_biped(animal.body))
    elif humanoid and not (animal or source_animal):
        return humanoid, None
    else:
        body = humanoid.body if humanoid else find_humanoid(rig, left=left, given=given)
    doubts = _kind_doubts(animal.body if animal else None, source_animal)
    return Character(rig, replace(body, doubts=(*body.doubts, *doubts)), settings), None


def _kind_doubts(animal: Body | None, source: Body | None) -> list[str]:
    """Warn if only one of the character and its source stands on four or more legs."""
    if animal and not source:
        return [
            f"it stands on {len(animal.legs)} legs, but its source on two. Its forelegs move as "
            "the source's arms, so it is on its hind legs unless the source crawls."
        ]
    if source and not animal:
        return [
            f"its source stands on {len(source.legs)} legs, but it does not, so it cannot step as "
            "that does. Use a clip of a body on two legs."
        ]
    return []


@lru_cache(maxsize=1)  # a batch or a library puts every clip on the same skeleton
def _readings(
    rig: Skeleton, settings: RetargetSettings, parts: tuple[tuple[str, ...], ...]
) -> tuple[Character | None, Character | None]:
    """Find the rig as a whole humanoid and as an animal, if it can be each.

    `parts` are the name, first and last bone of the user's chains.
    """
    given, left = {name: (a, b) for name, a, b in parts}, left_of(settings.target_facing)
    humanoid = None
    with suppress(PosewrightError):
        humanoid = Character(rig, find_body(rig, left=left, given=given), settings)
    animal = find_animal(rig, given, left)
    return humanoid, Character(rig, animal, settings) if animal else None


def chains_between(source: Body, target: Body, options: RetargetOptions) -> Sequence[Chain]:
    """Return the bone map's chains, or else find them."""
    if options.bone_map.chains:
        return options.bone_map.chains
    chains = automatic_chains(source, target)
    if target.arms:
        return chains
    # A leg that the source lacks moves as the one across from it, or it would drag.
    parts, names = animal_parts(target), target.skeleton.names
    return chains + [
        replace(chain, name=name, target=(names[parts[name][0]], names[parts[name][-1]]))
        for chain in chains
        if (name := other_side(chain.name)) in source.lacks - target.lacks and name in parts
    ]


def match_bodies(
    clip: Clip, rig: Skeleton, options: RetargetOptions
) -> tuple[Source, Character, Sequence[Chain]]:
    """Analyse the source and the character, and pair their parts."""
    character, animal = find_character(clip.skeleton, rig, options, clip)
    if animal and options.retarget.source_up == "AUTO":
        up = up_of(animal, clip)
        options = replace(options, retarget=replace(options.retarget, source_up=up))
    if animal:
        source = analyse_source(animal.playing(clip), options, animal)
    else:
        source = analyse_source(clip, _as_biped(clip, options))
    return source, character, chains_between(source.body, character.body, options)


def _as_biped(clip: Clip, options: RetargetOptions) -> RetargetOptions:
    """If the source is an animal, add chains that take its forelegs for arms, and not its horns."""
    left = left_of(options.retarget.source_facing)
    if options.bone_map.chains or not (animal := find_animal(clip.skeleton, {}, left)):
        return options
    chains = [Chain(name, ends, ends) for name, ends in as_biped(animal).items()]
    return replace(options, bone_map=replace(options.bone_map, chains=chains))


def retarget(clip: Clip, rig: Skeleton, options: RetargetOptions) -> Retargeted:
    """Pose `rig` with the rotations of `clip`, and set the goals of its hands or paws."""
    source, character, chains = match_bodies(clip, rig, options)
    cues = _cues_for(source, character.body) if options.watch_skin else None
    angle, origin = aim(source, character.body, options.retarget)
    yaw, root = quat.yaw(angle), source.rooting.path
    if root and _lines_up_rig(source, options.retarget):
        root = root.straightened()
    source = replace(
        source,
        clip=source.clip.rotated(yaw),
        origin=quat.rotate(yaw, origin),
        ground_velocity=quat.rotate(yaw, source.ground_velocity),
    )
    if not character.body.arms:
        at_rest = unpaired_bones(source.body, character.body)
        options = replace(options, kept_bones=(*options.kept_bones, *at_rest))
        joined = [with_steps_joined(each, source.time_filter) for each in source.foot_contacts]
        source = replace(source, foot_contacts=joined)
    retargeter = Retargeter(source.body, character, chains, options, lean=False)
    metrics = source.metrics
    floor, idle = character.floor(np.zeros(1)), retargeter.idle_rotations(source.clip)
    foot_contacts = {each.leg: each for each in source.foot_contacts}
    motion = replace(
        retargeter.pose(source.clip, metrics, floor, idle),
        time_filter=source.time_filter,
        foot_contacts=[foot_contacts[leg.name] for leg in character.body.legs],
        ground_velocity=source.ground_velocity * retargeter.travel(metrics),
        cues=cues,
        shares_ends=source.rooting.shares_ends,
        root_path=root and retargeter.root_path(root.turned(angle), metrics),
    )
    rest_pose, scale = character.reference.rest_pose, float(retargeter.scale(metrics)[0])
    # Body Contact keeps the touches that Max Turn cannot, and has warnings of its own.
    advice = [] if cues else retargeter.advice(motion, source.clip, metrics)
    whole = character.body, character.reference.rotations
    return Retargeted(motion, source, *whole, rest_pose, chains, retargeter.links, scale, advice)


def _cues_for(source: Source, body: Body) -> SkinCues:
    """Watch the source's skin, for a character with this body."""
    shape = build_shape(source.body, source.reference.rotations)
    world = source.time_filter, source.floor, source.ground_velocity
    return find_cues(shape, source.clip, *world, supports_of(body))


def aim(source: Source, body: Body, settings: RetargetSettings) -> tuple[float, vec.Array]:
    """Return the yaw to give the source, and its point, (3,), that goes to the rig's origin."""
    if not settings.start_at_character:
        return settings.turn, source.origin
    if _lines_up_rig(source, settings):
        home, left = source.rooting.home, rig_left(body)
        change = np.arctan2(left[1], left[0]) - np.arctan2(home.left[1], home.left[0])
        return settings.turn + float(change), home.point * FLAT + source.origin * UP
    left = quat.unrotate(bearing(body, body.rest), LEFT)
    # A cycle starts mid-stride with its hips swung, so its mean heading is the true one.
    frames = source.time_filter.period or max(round(START_HEADING * source.clip.fps), 1)
    change = np.arctan2(left[1], left[0]) - source.body.heading(source.clip)[:frames].mean()
    root, point = source.rooting.path, source.body.centre(source.clip)[0]
    if root and root.authored and settings.start_by == "AUTO":
        point = root.position[0]
    return settings.turn + float(change), point * FLAT + source.origin * UP


def _lines_up_rig(source: Source, settings: RetargetSettings) -> bool:
    """Tell whether Start at Character places the source by its rig, and not by its body."""
    by_rig = source.rooting.shared if settings.start_by == "AUTO" else settings.start_by == "RIG"
    return settings.start_at_character and by_rig
