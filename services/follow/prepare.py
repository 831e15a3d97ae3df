"""Work out all that a follower needs before it plays. Nothing here keeps Blender's data."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...bridge.anim import actions, sampling
from ...bridge.anim import follow as live
from ...bridge.controls.rig_reader import read_anatomy, read_rig
from ...bridge.rig import armature
from ...bridge.scene import changes, terrain
from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...core import limits
from ...core.analysis.terrain import Terrain
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls import rigify
from ...core.errors import PosewrightError
from ...core.follow.crowd import CrowdMember, Placement, crowd_member, placement_of
from ...core.follow.pairing import ChannelLayout, Pairing
from ...core.follow.source import FollowSource, whole_clip
from ...core.math import affine, vec
from ...core.math.vec import Array
from ...core.retarget.character import Character
from ...core.retarget.solve import chains_between, find_character
from ...core.retarget.source import analyse_source, left_of
from ...core.rig.body.animal import find_animal
from ...core.stack.recipe import Recipe, with_settings
from ...core.stack.run import run
from ...core.stack.sources import from_retarget
from ...core.stack.table import STEPS
from ...properties import recipe as stored
from ...properties.follow import follow_of, is_following, plants_feet
from ...properties.stack import stack_of
from ..stack.scene_inputs import SceneRefs
from ..stack.shapes import cached_shape

_KEPT = 16  # of each kind of prepared data, besides those that followers use


@dataclass(frozen=True, eq=False)
class Recording:
    """A source's motion, or with none its rest pose."""

    key: str  # these three are fingerprints: see bridge/anim/follow.py
    rest: str
    playback: str
    whole: Skeleton
    clip: Clip
    shown: list[int]  # for each bone of the clip, one of the whole rig
    world: Array | None  # where the object stands, unless it moves
    moves: bool
    analyses: dict[str, FollowSource] = field(default_factory=dict)  # by their settings


@dataclass(frozen=True, eq=False)
class GroupSetup:
    """What the followers that are solved together have in common."""

    pairing: Pairing
    writer: live.PoseWriter
    source_bones: Array  # rows of the source's pose
    source_rest: Array
    source_count: int


@dataclass(frozen=True, eq=False)
class Follower:
    """One prepared follower. `key` fingerprints all that it was prepared from."""

    key: str
    source: int  # session_uids
    inputs: frozenset[int]  # its own
    source_inputs: frozenset[int]
    depth: int  # how many followers it is behind
    recording: Recording
    setup: GroupSetup
    member: CrowdMember
    terrain: Terrain | None
    terrain_key: str


_recordings: Cache[Recording] = Cache(_KEPT)
_characters: Cache[tuple[Character, ChannelLayout]] = Cache(_KEPT)
_setups: Cache[GroupSetup] = Cache(_KEPT)


def source_chain(target: Object, source: Object | None) -> Iterator[Object]:
    """Yield the source, the one that it follows, and so on. A loop or a gap is an error."""
    seen = [target]
    while True:
        if source is None or not source.users_collection:
            # Blender keeps a deleted object for the Source field, which goes on showing it.
            why = f": '{source.name}' was deleted" if source else ""
            stop = ", or stop following" if is_following(seen[-1]) else ""
            raise PosewrightError(
                f"The source of '{seen[-1].name}' is gone{why}. Pick another{stop}."
            )
        if source == target and len(seen) == 1:
            raise PosewrightError(f"'{source.name}' cannot follow itself. Pick another source.")
        if source in seen:
            names = " follows ".join(f"'{each.name}'" for each in (*seen, source))
            raise PosewrightError(f"That makes a loop: {names}. Stop one of them first.")
        yield armature.require_armature(source, "source")
        if not is_following(source):
            return
        seen.append(source)
        source = stack_of(source).source


def live_recipe(recipe: Recipe) -> Recipe:
    """Drop from a recipe all that needs other frames."""
    live = Recipe(
        recipe.retarget,
        hands=recipe.hands,
        control=recipe.control,
        bone_map=recipe.bone_map,
        shape=recipe.shape,
    )
    return live.without(*STEPS).with_groups(body=recipe.steps["body"])


def planting_recipe(recipe: Recipe, has_ground: bool) -> Recipe:
    """Return the `live_recipe` with Foot IK, and with Slope if there is a ground."""
    own = live_recipe(recipe).with_groups(feet=recipe.steps["feet"], slope=recipe.steps["slope"])
    return with_settings(own, {"foot_ik": True, "slope": has_ground})


def source_stamp(source: Object) -> tuple[float, ...]:
    """Sum up a source cheaply enough for every frame. Deleting it lowers its count of users."""
    action = actions.assigned(source)[0]
    return source.users, *((action.session_uid, *action.frame_range[:]) if action else ())


def inputs_of(objects: Sequence[Object]) -> frozenset[int]:
    """Return the session_uids of these objects, their data and the actions that they play."""
    found = [each for obj in objects for each in (obj, obj.data, actions.assigned(obj)[0])]
    found += [strip.action for obj in objects for strip in sampling.nla_strips(obj)]
    return frozenset(each.session_uid for each in found if each)


class Preparer:
    """Prepares followers in one pass, in which each source is read at most once."""

    def __init__(self, known: list[Follower], checked: Container[int] = ()) -> None:
        """The keys of the `checked` sources are as recorded, unless an action has been edited."""
        self._checked = checked
        self._known = {each.recording.key: each.recording for each in known}
        self._recordings: dict[int, Recording] = {}
        self._terrains: dict[frozenset[int], tuple[Terrain, str]] = {}
        self._only_posed: dict[Recording, bool] = {}

    @property
    def sources_read(self) -> set[int]:
        return set(self._recordings)

    def follower(
        self,
        target: Object,
        source: Object | None,
        recipe: Recipe,
        scene_refs: SceneRefs,
        plant: bool,
    ) -> Follower:
        """Prepare `target` to follow `source`, sharing what it can with other followers."""
        chain = list(source_chain(target, source))
        armature.require_armature(target, "character")
        source, ground = chain[0], scene_refs.ground if plant else None
        recipe = planting_recipe(recipe, ground is not None) if plant else live_recipe(recipe)
        surface, surface_key, surface_inputs = self._terrain(ground, target, recipe)
        recording = self.recording(source)
        placement = placement_of(np.array(target.matrix_world), recipe)
        size = affine.scale_of(placement.rest) or 1.0
        stance = (placement.rest[:3, :3] / size).round(5) + 0.0, f"{size:.6g}"
        extent = vec.norm(recording.whole.tails - recording.whole.heads).sum()
        source_shape = recording.rest, f"{extent:.5g}"
        pair = Fingerprint(live.character_fingerprint(target), *stance, source_shape, repr(recipe))
        character, rig = _characters.get(
            pair, lambda: _character(target, placement, recording, recipe)
        )
        parts, animal = recipe.bone_map.parts("source"), not character.body.arms
        contacts = recipe.feet.contact_speed, recipe.feet.contact_height
        if (analysis := repr((recipe.retarget, parts, animal, contacts))) not in recording.analyses:
            left = left_of(recipe.retarget.source_facing)
            animal_body = find_animal(recording.clip.skeleton, parts, left) if animal else None
            clip = animal_body.playing(recording.clip) if animal_body else recording.clip
            found = analyse_source(clip, recipe.retarget_options, animal_body)
            recording.analyses[analysis] = FollowSource(clip, found)
            for old in list(recording.analyses)[:-_KEPT]:
                del recording.analyses[old]
        followed = recording.analyses[analysis]
        body = followed.analysed.body

        def set_up() -> GroupSetup:
            chains = chains_between(body, character.body, recipe.retarget_options)
            pairing = Pairing(followed.analysed, character, chains, recipe, rig, cached_shape)
            rows = [source.pose.bones.find(recording.whole.names[b]) for b in recording.shown]
            rest = followed.recorded.skeleton.orientations
            writer = live.PoseWriter(target, pairing.bones)
            return GroupSetup(pairing, writer, np.array(rows), rest, len(recording.whole))

        pair.add(body.parts, body.limbs, body.skeleton.parents)
        pins = replace(scene_refs, ground=None)
        setup, hand_pins = _setups.get(pair, set_up), pins.read(target, recipe).hand_pins
        own = {target.session_uid, target.data.session_uid, *inputs_of(pins.objects(target)[0])}
        return Follower(
            key=str(
                Fingerprint(str(pair), recording.key, placement.matrix, surface_key, *hand_pins)
            ),
            source=source.session_uid,
            inputs=surface_inputs | own,
            source_inputs=inputs_of(chain),
            depth=len(chain) - 1,
            recording=recording,
            setup=setup,
            member=crowd_member(setup.pairing, followed, placement, hand_pins),
            terrain=surface,
            terrain_key=surface_key,
        )

    def _terrain(
        self, ground: Object | Collection | None, target: Object, recipe: Recipe
    ) -> tuple[Terrain | None, str, frozenset[int]]:
        """Read a ground once for all, with its fingerprint and the session_uids that change it."""
        if ground is None:
            return None, "", frozenset()
        objects = terrain.ground_objects(ground, target)
        # A deletion touches only the scene.
        inputs = frozenset(each.session_uid for each in (ground, bpy.context.scene, *objects))
        if inputs not in self._terrains or not objects:
            surface = SceneRefs(ground=ground).read(target, recipe).terrain
            digest = Fingerprint(sorted(inputs))
            assert surface is not None
            for obj in objects:
                changes.add_shape(digest, obj)
            self._terrains[inputs] = surface, str(digest)
        return *self._terrains[inputs], inputs

    def stored(self, target: Object) -> Follower:
        """Prepare a follower with the source and settings that it has stored."""
        stack = stack_of(target)
        follow_of(target)
        recipe, scene_refs = stored.read_recipe(stack), SceneRefs.stored(stack)
        return self.follower(target, stack.source, recipe, scene_refs, plants_feet(target))

    def is_unaffected(self, old: Follower, source: Object | None, edited: set[int]) -> bool:
        """Tell whether a follower outlasts edits of these session_uids, as when they only pose."""
        if source is None or not source.users_collection or edited & old.inputs:
            return False
        if not edited & old.source_inputs:
            return True
        if source.mode == "EDIT" or not inputs_of([source]) <= old.source_inputs:
            return False
        # Reading every key again would cost more than the solve that follows the edit.
        only_rig = edited & old.source_inputs <= {source.session_uid, source.data.session_uid}
        if only_rig and old.source in self._checked and not (old.depth or is_following(source)):
            if (recording := old.recording) not in self._only_posed:
                now = live.playback_fingerprint(source, recording.world is not None)
                self._only_posed[recording] = now == recording.playback
            if self._only_posed[recording]:
                return True
        return self.recording(source) is old.recording

    def recording(self, source: Object) -> Recording:
        """Return the source's motion, which is read again only if its fingerprint has changed."""
        if (uid := source.session_uid) not in self._recordings:
            key = live.motion_fingerprint(source)
            if is_following(source):
                key = str(Fingerprint(key, self.stored(source).key))
            self._recordings[uid] = self._known.get(key) or _recordings.get(
                key, lambda: self._record(source, key)
            )
        return self._recordings[uid]

    def _record(self, source: Object, key: str) -> Recording:
        world: Array | None = np.array(source.matrix_world)
        if moves := not is_following(source) and live.has_motion(source):
            clip, worlds = sampling.read_motion(source, None, None)
            world = None if sampling.is_moving(worlds) else worlds[0]
        else:
            clip = replace(Clip.at_rest(armature.read_skeleton(source)), fps=sampling.scene_fps())
        whole = clip.skeleton
        anatomy = rigify.find_anatomy(whole) or read_anatomy(source, whole)
        clip = anatomy.clip(clip) if anatomy else clip
        if is_following(source):
            leader = self.recording(armature.require_armature(stack_of(source).source, "source"))
            clip, moves = (
                whole_clip(_follower_motion(source, whole, leader), clip.skeleton),
                leader.moves,
            )
        shown = list(anatomy.shown_by if anatomy else range(len(whole)))
        playback = live.playback_fingerprint(source, world is not None)
        return Recording(
            key, live.rest_fingerprint(source), playback, whole, clip, shown, world, moves
        )


def _character(
    target: Object, placement: Placement, recording: Recording, recipe: Recipe
) -> tuple[Character, ChannelLayout]:
    whole = armature.read_skeleton(target, placement.rest)
    controls = read_rig(target, whole, placement.rest, recipe.control, recipe.bone_map.controls)
    skeleton = controls.skeleton if controls else whole
    axes = armature.location_axes(target, whole, placement.rest)
    rig = ChannelLayout(whole, armature.hinged_bones(target), axes, controls)
    return find_character(recording.clip.skeleton, skeleton, recipe.retarget_options)[0], rig


def _follower_motion(target: Object, whole: Skeleton, leader: Recording) -> Clip:
    """Solve a follower in full detail, over all of its source's motion."""
    limits.check_result_frames(target.name, len(leader.clip), len(whole))
    stack, world = stack_of(target), np.array(target.matrix_world)
    recipe = live_recipe(stored.read_recipe(stack))
    controls = read_rig(target, whole, world, recipe.control, recipe.bone_map.controls)
    start = from_retarget(leader.clip, controls.skeleton if controls else whole, recipe)
    return run(start, recipe, SceneRefs.stored(stack).read(target, recipe)).motion.clip


def followed_clip(follower: Object) -> Clip:
    """Return a follower's whole motion, as the source of a bake."""
    recording = Preparer([]).recording(follower)
    if not recording.moves:
        raise PosewrightError(
            f"'{follower.name}' follows a source with no motion. Give that an action first."
        )
    return recording.clip
