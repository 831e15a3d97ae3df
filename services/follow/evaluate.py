"""Pose every follower on the current frame."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np
from bpy.types import Depsgraph, Object

from ...bridge.anim import follow as live
from ...core.anim.clip import Clip
from ...core.follow.crowd import CrowdSolver
from ...core.follow.footing import CrowdFooting, Moment
from ...core.follow.levels import levels_at
from ...core.follow.look_ahead import LookAhead
from ...core.follow.source import whole_clip
from ...core.ik.planting import Stance
from ...core.math import vec
from ...core.math.vec import Array
from ...core.settings import LAST_LOD
from .prepare import Follower, Recording


@dataclass(frozen=True)
class FrameStatus:
    """How one follower was last played."""

    level: float
    seconds: float  # its share of the group's reading, solving and writing


class FrameContext:
    """One evaluation of a scene, with the file's armatures by session_uid."""

    def __init__(
        self, graph: Depsgraph, objects: Mapping[int, Object], followers: Container[int]
    ) -> None:
        self.followers = followers
        self.graph, self.objects, self.shown = graph, objects, live.evaluated_objects(graph)
        self.frame = float(graph.scene_eval.frame_current_final)
        # Followers that lead others. Blender evaluates them only once all are posed.
        self.solved: dict[int, Clip] = {}
        self._as_recorded: dict[Recording, bool] = {}

    def plays_as_recorded(self, follower: Follower) -> bool:
        """Tell whether the follower's source has, on this whole frame, the pose that was read."""
        recording = follower.recording
        if recording not in self._as_recorded:
            self._as_recorded[recording] = self._compare(follower)
        return self._as_recorded[recording]

    def _compare(self, follower: Follower) -> bool:
        recording, rig = follower.recording, self.objects[follower.source]
        if follower.depth or not recording.moves:
            return False
        if not live.is_evaluated(rig, self.graph, self.shown):
            return True
        rotations, positions = live.read_poses(
            [rig.evaluated_get(self.graph)],
            [recording.world],
            follower.setup.source_bones,
            follower.member.source.recorded.skeleton.orientations,
        )
        return follower.member.source.is_as_recorded(int(self.frame), rotations[0], positions[0])


class FollowerGroup:
    """Followers that are solved together, by the session_uids of their objects."""

    def __init__(self, followers: Mapping[int, Follower], followed: Container[int]) -> None:
        first = next(iter(followers.values()))
        self.uids, self._setup = list(followers), first.setup
        self._followed = np.flatnonzero([uid in followed for uid in followers])
        self.solver = CrowdSolver(first.setup.pairing, [each.member for each in followers.values()])
        self.look_ahead = LookAhead(self.solver)
        self._footing = (
            CrowdFooting(self.solver, first.terrain) if first.setup.pairing.planting else None
        )
        by_source = {each.member.source: each for each in followers.values()}
        self._one_per_source = [by_source[source] for source in self.solver.sources]
        # Which sources were as recorded on the last whole frame, as a subframe cannot show that.
        self._recorded = [each.recording.moves and not each.depth for each in self._one_per_source]

    def fits(self, objects: Mapping[int, Object]) -> bool:
        """Tell whether every object is still there, with the bones that it was prepared with."""
        counts = dict.fromkeys(self.uids, self._setup.writer.count)
        counts |= {each.source: self._setup.source_count for each in self._one_per_source}
        return all(
            uid in objects and len(objects[uid].pose.bones) == n for uid, n in counts.items()
        )

    def _source_poses(self, context: FrameContext) -> Clip:
        """Read each follower's source as it is on this frame."""
        setup, rigs, known = self._setup, [], {}
        for row, each in enumerate(self._one_per_source):
            rig = context.objects[each.source]
            seen = live.is_evaluated(rig, context.graph, context.shown)
            rigs.append(rig.evaluated_get(context.graph) if seen else rig)
            if solved := context.solved.get(each.source):
                pose = whole_clip(solved, each.recording.clip.skeleton)
                known[row] = pose.rotations[0], pose.positions[0]
            elif each.recording.moves and not seen:
                known[row] = each.member.source.at(context.frame)
        worlds = [each.recording.world for each in self._one_per_source]
        poses = live.read_poses(rigs, worlds, setup.source_bones, setup.source_rest)
        clip = Clip(setup.pairing.source_rig, *poses, 1.0)
        return self.solver.source_poses(clip, known, context.frame)

    def play(self, context: FrameContext, new_frame: bool) -> dict[int, FrameStatus]:
        """Pose the followers, after a change of frame or else after an edit."""
        began, graph, frame = perf_counter(), context.graph, context.frame
        rigs = [context.objects[uid] for uid in self.uids]
        evaluated = [rig.evaluated_get(graph) for rig in rigs]
        clip = None
        if len(self._followed):
            clip = self._source_poses(context)
            poses = self.solver.in_world(clip, self._followed, frame)
            context.solved.update(
                zip((self.uids[row] for row in self._followed), poses, strict=True)
            )
        # An edit may be one of many in a drag, each of which would throw a run of frames away.
        if new_frame and self._can_look_ahead(context):
            levels = self._levels(evaluated, partial(self.look_ahead.paths, int(frame)), graph)
            posed = self.look_ahead.solve(levels, int(frame))
        else:
            clip = clip or self._source_poses(context)
            levels = self._levels(evaluated, partial(self.solver.paths, clip), graph)
            stance = self._stance(clip, evaluated, context, new_frame)
            posed = self.solver.solve(clip, levels, frame, stance)
        live.keep_keyed(rigs, context.followers, graph)
        changed = self._setup.writer.write(rigs, posed)
        for rig, differs in zip(rigs, changed, strict=True):
            # On a new frame its own keys have had their say, which the original may not show.
            if differs or (new_frame and rig.animation_data):
                rig.update_tag(refresh={"OBJECT"})
        seconds = posed.seconds + (perf_counter() - began - posed.seconds.sum()) / len(rigs)
        return dict(
            zip(self.uids, map(FrameStatus, levels.tolist(), seconds.tolist()), strict=True)
        )

    def _stance(
        self, clip: Clip, evaluated: Sequence[Object], context: FrameContext, new_frame: bool
    ) -> Stance | None:
        """Plant the feet for the sources' poses in `clip`, if these followers do that."""
        if self._footing is None:
            return None
        if context.frame.is_integer():
            self._recorded = list(map(context.plays_as_recorded, self._one_per_source))
        render = context.graph.scene_eval.render
        moment = Moment(
            context.frame,
            render.fps / render.fps_base,
            worlds=np.array([each.matrix_world for each in evaluated]),
            recorded=np.array(self._recorded)[self.solver.source_rows],
            posed_by_hand=not (new_frame or live.is_playing()),
        )
        return self._footing.stance(clip, moment)

    def _can_look_ahead(self, context: FrameContext) -> bool:
        if self._footing or not (context.frame.is_integer() and self.look_ahead.is_worthwhile):
            return False
        return all(map(context.plays_as_recorded, self._one_per_source))

    def _levels(
        self, evaluated: Sequence[Object], paths: Callable[[], Array], graph: Depsgraph
    ) -> Array:
        """Choose each follower's level of detail, (N,). `paths` is called only if needed."""
        stored = (each.posewright_follow for each in evaluated)  # type: ignore[attr-defined]
        rows = [(each.by_distance, each.level, each.lod_distance, each.lod_band) for each in stored]
        by_distance, levels, first, band = np.array(rows).T
        found = np.zeros(len(rows))
        if by_distance.any() and (camera := graph.scene_eval.camera):
            worlds = np.array([each.matrix_world for each in evaluated])
            centres = self.solver.centres(paths(), worlds)
            eye = np.array(camera.matrix_world.translation)
            found = levels_at(vec.norm(centres - eye), np.maximum(first, vec.TINY), band)
        # A level that is not a number counts as 0.
        return np.minimum(np.fmax(np.where(by_distance, found, levels), 0), LAST_LOD)


def groups_of(followers: Mapping[int, Follower]) -> list[FollowerGroup]:
    """Sort followers into groups, with each source before those that follow it."""
    groups: dict[object, dict[int, Follower]] = {}
    for uid, each in sorted(followers.items(), key=lambda item: item[1].depth):
        groups.setdefault((each.depth, each.setup, each.terrain_key), {})[uid] = each
    followed = {each.source for each in followers.values()}
    return [FollowerGroup(group, followed) for group in groups.values()]


def play(
    groups: Sequence[FollowerGroup], context: FrameContext, new_frame: bool
) -> dict[int, FrameStatus]:
    """Pose every group that still fits its objects."""
    found: dict[int, FrameStatus] = {}
    for group in groups:
        if group.fits(context.objects):
            found |= group.play(context, new_frame)
    return found
