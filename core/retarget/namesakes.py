"""Pair the bones and shape keys that two rigs have by the same name, such as props and jaws."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import listing
from ..math import quat, vec
from ..rig import names
from ..rig.body.extras import other_bones, toes_of
from ..rig.body.model import PARTS, Body
from ..settings import ChainSettings
from .chains import Chain, link_chains
from .part import Share
from .solve import Retargeted

# A bone that does less on its parent is not missed.
TURNS = np.radians(10)
SHIFTS = 0.03  # leg lengths
SLIDES = 0.003  # leg lengths; less is an exporter's rounding
_NUMBERED = re.compile(r"(bone|joint|jnt|node|[a-z]?)[\W_\d]*")  # says nothing of what it is
_BODY_CHAINS = {
    *(part.partition(".")[0] for part in PARTS),
    "back",
    "rump",
    "girdle",
    "tail",
    "wing",
}
_DEFORMER = re.compile(r"[^.]*(blend_?shapes?|morpher|_bs)\d*\.")  # Maya puts this before a shape


def plain_name(name: str) -> str:
    """Return a name without its namespace, such as "mixamorig:", and in lower case."""
    return re.split(r"[:|]", name)[-1].casefold()


def same_shape_keys(source: Sequence[str], target: Sequence[str]) -> dict[str, str]:
    """Map the character's shape keys to the source's of the same name.

    Letter case, a namespace and the name of a deformer before a dot count only to break a tie.
    """
    theirs, ours = _plain_shape_names(source), _plain_shape_names(target)
    known = {plain: name for name, plain in reversed(theirs.items())}
    return {n: n if n in theirs else known[p] for n, p in ours.items() if n in theirs or p in known}


def _plain_shape_names(shapes: Sequence[str]) -> dict[str, str]:
    plain = {name: plain_name(name) for name in shapes}
    return {n: p[found.end() :] if (found := _DEFORMER.match(p)) else p for n, p in plain.items()}


def namesake_chains(retargeted: Retargeted) -> list[Chain]:
    """Make chains of the bones that are in no chain, and that both rigs have by name.

    Bones in a row, such as a cape's, make one chain. It copies translation if the source's move.
    """
    source, target = retargeted.source.body, retargeted.body
    clip, pairs = retargeted.source.clip, _namesakes(retargeted)
    hung = [set(body.skeleton.below(body.hips)) for body in (source, target)]

    def slides(bone: int) -> bool:
        loose = pairs[bone] not in hung[0] or bone not in hung[1]
        moves = vec.norm(clip.translation(pairs[bone])).max() > SLIDES * source.leg_length()
        return bool(loose or moves) and bone not in target.skeleton.connected

    runs: dict[int, list[int]] = {}  # by their last bones
    for bone, theirs in pairs.items():
        parent = target.skeleton.parents[bone]
        in_row = parent in runs and pairs[parent] == source.skeleton.parents[theirs]
        runs[bone] = (
            [*runs.pop(parent), bone] if in_row and slides(parent) == slides(bone) else [bone]
        )

    taken, chains = {chain.name for chain in retargeted.chains}, []
    for first, *_, last in (run * 2 for run in sorted(runs.values())):
        name = re.split(r"[:|]", target.skeleton.names[first])[-1]
        # A body part's name would make the chain that part.
        while name in taken or name.partition(".")[0].rstrip("0123456789") in _BODY_CHAINS:
            name = f"bone {name}"
        taken.add(name)
        theirs_named = source.skeleton.names[pairs[first]], source.skeleton.names[pairs[last]]
        ours = target.skeleton.names[first], target.skeleton.names[last]
        settings = ChainSettings("ONE_TO_ONE", "SCALED" if slides(first) else "NONE", lod=0)
        chains.append(Chain(name, theirs_named, ours, settings))
    return chains


def left_out_warning(retargeted: Retargeted, share: Share | None = None) -> list[str]:
    """Warn of the bones of the same name that move on the source, or on its `share` that shows."""
    source, pairs = retargeted.source, _namesakes(retargeted)
    moving = [
        retargeted.body.skeleton.names[bone]
        for bone, theirs in pairs.items()
        if (share is None or source.body.skeleton.names[theirs] in share.source_bones)
        and _moves(source.clip, theirs, source.body.leg_length())
    ]
    if not moving:
        return []
    return [
        f"The source moves {listing(moving, 3)}, which both rigs have and no chain copies. Use Add "
        "Same Names under Chains, or give 'same_names'."
    ]


def _moves(clip: Clip, bone: int, leg: float) -> bool:
    """Tell whether a bone turns or shifts on its parent enough to be missed."""
    above = clip.parent_rotation(bone)
    turns = quat.mul(quat.inverse(above), clip.rotations[:, bone])
    shifts = quat.unrotate(above, clip.translation(bone))
    turned, shifted = quat.difference(turns, turns[0]), vec.norm(shifts - shifts[0])
    return bool(turned.max() > TURNS or shifted.max() > SHIFTS * leg)


def _namesakes(retargeted: Retargeted) -> dict[int, int]:
    """Map the character's free bones, parents first, to the source's of the same name."""
    source, target, motion = retargeted.source.body, retargeted.body, retargeted.motion
    links = link_chains(retargeted.chains, source, target)
    their_chains = {bone: link.name for link in links for bone in link.source}
    our_chains = {bone: link.name for link in links for bone in link.target}
    pinned = {motion.body.skeleton.names[bone] for bone in motion.helper_bones}
    theirs, pairs = _free_bones(source, their_chains), {}
    ends = {*other_bones(target)["end"]}
    for name, bone in _free_bones(target, our_chains).items():
        if name not in theirs or bone in target.skeleton.constrained:
            continue
        # A bone that only marks where its parent ends may be a prop's, and then it moves.
        marks = bone in ends and not _moves(
            retargeted.source.clip, theirs[name], source.leg_length()
        )
        alike = not _NUMBERED.fullmatch(name) or _hangs_from(
            source.skeleton, theirs[name], their_chains
        ) == _hangs_from(target.skeleton, bone, our_chains)
        if alike and not marks and target.skeleton.names[bone] not in pinned:
            pairs[bone] = theirs[name]
    return pairs


def _free_bones(body: Body, chained: Iterable[int]) -> dict[str, int]:
    """Return by plain name the bones that neither a chain nor the solver has, parents first."""
    skeleton = body.skeleton
    parts = [bone for bones in body.parts.values() for bone in bones]
    toes = [toe for leg in body.legs for toe in toes_of(body, leg)]
    used = {*skeleton.with_ancestors([*parts, *toes]), *other_bones(body)["twist"], *chained}
    counts, free = Counter(map(plain_name, skeleton.names)), {}
    for bone in (bone for bone in skeleton.order if bone not in used):
        name, plain = names.parse(skeleton.names[bone]), plain_name(skeleton.names[bone])
        if counts[plain] == 1 and not (
            name.control or name.twist or name.end or name.part == "root"
        ):
            free[plain] = bone
    return free


def _hangs_from(skeleton: Skeleton, bone: int, chains: dict[int, str]) -> str:
    """Name the nearest chain above a bone, if there is one."""
    return next((chains[each] for each in skeleton.above(bone) if each in chains), "")
