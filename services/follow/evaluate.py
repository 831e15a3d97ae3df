"""Pose every follower on the current frame."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from bpy.types import Depsgraph, Object

from ...bridge.anim import follow as live
from ...core.anim.clip import Clip
from ...core.follow.crowd import CrowdSolver
from ...core.follow.levels import levels_at
from ...core.follow.source import whole_clip
from ...core.math import vec
from ...core.math.vec import Array
from ...core.settings import LAST_LOD
from .prepare import Follower


@dataclass(frozen=True)
class Played:
    level: float
    seconds: float  # its share of the batch's reading, solving and writing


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


class FollowerGroup:
    """One batch, with the session_uids of its objects."""

    def __init__(self, followers: Mapping[int, Follower], sources: Container[int]) -> None:
        first = next(iter(followers.values()))
        self.uids, self._shared = list(followers), first.shared
        self._followed = np.flatnonzero([uid in sources for uid in followers])
        self.batch = CrowdSolver(first.shared.pairing, [each.member for each in followers.values()])
        by_lead = {each.member.lead: each for each in followers.values()}
        self._leading = [by_lead[lead] for lead in self.batch.leads]

    def fits(self, objects: Mapping[int, Object]) -> bool:
        """Nothing has been deleted or given other bones since it was prepared."""
        counts = dict.fromkeys(self.uids, self._shared.writer.count)
        counts |= {each.source: self._shared.source_count for each in self._leading}
        return all(
            uid in objects and len(objects[uid].pose.bones) == n for uid, n in counts.items()
        )

    def sources(self, stage: FrameContext) -> Clip:
        shared, rigs, known = self._shared, [], {}
        for row, each in enumerate(self._leading):
            rig = stage.objects[each.source]
            seen = live.is_evaluated(rig, stage.graph, stage.shown)
            rigs.append(rig.evaluated_get(stage.graph) if seen else rig)
            if solved := stage.solved.get(each.source):
                pose = whole_clip(solved, each.recording.clip.skeleton)
                known[row] = pose.rotations[0], pose.positions[0]
            elif each.recording.moves and not seen:
                known[row] = each.member.lead.at(stage.frame)
        worlds = [each.recording.world for each in self._leading]
        poses = live.read_poses(rigs, worlds, shared.source_bones, shared.source_rest)
        clip = Clip(shared.pairing.source.skeleton, *poses, 1.0)
        return self.batch.sources(clip, known, stage.frame)

    def play(self, stage: FrameContext, new_frame: bool) -> dict[int, Played]:
        began, graph, clip = perf_counter(), stage.graph, self.sources(stage)
        rigs = [stage.objects[uid] for uid in self.uids]
        if len(self._followed):
            poses = self.batch.in_world(clip, self._followed, stage.frame)
            stage.solved.update(zip((self.uids[row] for row in self._followed), poses, strict=True))
        levels = self._levels([rig.evaluated_get(graph) for rig in rigs], clip, graph)
        posed = self.batch.solve(clip, levels, stage.frame)
        live.keep_keyed(rigs, stage.followers, graph)
        changed = self._shared.writer.write(rigs, posed)
        for rig, differs in zip(rigs, changed, strict=True):
            # On a new frame its own keys have had their say, which the original may not show.
            if differs or (new_frame and rig.animation_data):
                rig.update_tag(refresh={"OBJECT"})
        seconds = posed.seconds + (perf_counter() - began - posed.seconds.sum()) / len(rigs)
        return dict(zip(self.uids, map(Played, levels.tolist(), seconds.tolist()), strict=True))

    def _levels(self, evaluated: Sequence[Object], clip: Clip, graph: Depsgraph) -> Array:
        stored = (each.posewright_follow for each in evaluated)  # type: ignore[attr-defined]
        rows = [(each.by_distance, each.level, each.lod_distance, each.lod_band) for each in stored]
        by_distance, levels, first, band = np.array(rows).T
        found = np.zeros(len(rows))
        if by_distance.any() and (camera := graph.scene_eval.camera):
            centres = self.batch.centres(clip, np.array([each.matrix_world for each in evaluated]))
            eye = np.array(camera.matrix_world.translation)
            found = levels_at(vec.norm(centres - eye), np.maximum(first, vec.TINY), band)
        return np.clip(np.nan_to_num(np.where(by_distance, found, levels)), 0, LAST_LOD)


def groups_of(followers: Mapping[int, Follower]) -> list[FollowerGroup]:
    """Leaders before those that follow them."""
    groups: dict[object, dict[int, Follower]] = {}
    for uid, each in sorted(followers.items(), key=lambda item: item[1].depth):
        groups.setdefault((each.depth, each.shared), {})[uid] = each
    sources = {each.source for each in followers.values()}
    return [FollowerGroup(group, sources) for group in groups.values()]


def play(
    groups: Sequence[FollowerGroup], stage: FrameContext, new_frame: bool
) -> dict[int, Played]:
    found: dict[int, Played] = {}
    for group in groups:
        if group.fits(stage.objects):
            found |= group.play(stage, new_frame)
    return found
