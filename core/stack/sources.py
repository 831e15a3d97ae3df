"""The kinds of source that a stack can start from. Each gives the same thing: a Motion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..ik.motion import Motion
from ..matching.library import Library
from ..matching.match import Matched, Search, match
from ..matching.plan import Directions
from ..matching.search import search
from ..math.vec import Array
from ..retarget.solve import Retargeted, retarget
from ..rig.body.model import Body
from ..sequence.assemble import Joined, join_clips
from ..sequence.memo import Memo
from ..sequence.search import Part
from ..skin.shape import BodyShape, build_shape
from ..steps.body_contact.settings import BodyContactSettings
from ..steps.context import StepContext
from ..steps.scene import SceneInputs
from .own_motion import own_motion
from .recipe import Recipe


@dataclass(frozen=True, eq=False)
class StackSource:
    """A source, ready for the steps. It stays the same while their settings are dragged."""

    motion: Motion
    retargeted: Retargeted | None = None  # for the report alone; of a sequence, its first clip's
    joined: Joined | None = None  # if it is a sequence
    matched: Matched | None = None  # if it is motion matching, which has run Stride and Orientation

    @property
    def whole(self) -> tuple[Body, Array]:
        """All of the character's body, and its bones' rotations to the reference pose."""
        if self.retargeted is None:
            return self.motion.body, self.motion.reference
        return self.retargeted.body, self.retargeted.reference


def shape_for(body: Body, reference: Array, recipe: Recipe) -> BodyShape:
    """Build a character's shape as the recipe has it."""
    margin = recipe.settings(BodyContactSettings).body_margin * body.leg_length()
    return build_shape(body, reference, recipe.shape, margin)


def source_settings(recipe: Recipe) -> tuple[object, ...]:
    """Return all of a recipe that a source depends on, to tell when one can be used again."""
    return recipe.retarget_options, recipe.foot_bones, recipe.feet.foot_ik


def from_retarget(clip: Clip, rig: Skeleton, recipe: Recipe) -> StackSource:
    """Start from another armature's `clip`, retargeted to `rig`."""
    retargeted = retarget(clip, rig, recipe.retarget_options)
    return StackSource(retargeted.motion, retargeted)


def from_own_clip(clip: Clip, object_motion: ObjectMotion | None, recipe: Recipe) -> StackSource:
    """Start from the armature's own `clip`, of which `object_motion` is keyed on the object."""
    return StackSource(own_motion(clip, object_motion, recipe))


def from_sequence(parts: Sequence[Part], start: int, at_character: bool, memo: Memo) -> StackSource:
    """Start from several clips that play one after another, as `join_clips` has them."""
    joined, first = join_clips(parts, start, at_character, memo), parts[0].take.retargeted
    # The sequence's warnings name their clips, and have the first clip's among them.
    source = replace(first.source, body=replace(first.source.body, doubts=()))
    return StackSource(joined.motion, replace(first, source=source, advice=joined.warnings), joined)


def from_matching(
    library: Library,
    directions: Directions,
    recipe: Recipe,
    scene: SceneInputs,
    search: Search = search,
) -> StackSource:
    """Start from the clips of a library that best follow the scene's path and reach its marks."""
    timed = scene.path.start if scene.path else None
    start, steps = (
        directions.settings.frame_start if timed is None else timed,
        recipe.at_lod().steps,
    )
    context = StepContext(list(steps.values()), recipe.keys, start, scene, recipe.spine)
    matched = match(library, directions, context, search)
    first = matched.retargeted  # whose warnings the shot has, under the name of its clip
    source = replace(first.source, body=replace(first.source.body, doubts=()))
    return StackSource(matched.motion, replace(first, source=source, advice=[]), matched=matched)
