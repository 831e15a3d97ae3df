"""Notice layers that do not do what their keys seem to say."""

from collections.abc import Sequence

import numpy as np

from ...bridge.anim import actions, data_paths, sampling
from ...core.errors import listing
from ...properties.stack_json import PreviousPose, StoredLimb
from .layout import Layout

CLIP_KEYS = 10  # a curve with a key on each of this many frames is baked motion


def whole_clip_warning(layout: Layout, limbs: Sequence[StoredLimb]) -> str:
    """Warn if the top layer is a clip, as when another action is picked in the Action editor."""
    if layout.keyed is None:
        return ""
    dense = (
        c for c in actions.curves(layout.keyed, layout.rig) if len(c.keyframe_points) >= CLIP_KEYS
    )
    paths = (data_paths.split_bone_path(c.data_path) for c in dense if actions.keys_every_frame(c))
    baked = {path[0] for path in paths if path}
    if not (limbs and all(baked.intersection(limb.controls) for limb in limbs)):
        return ""
    does = "mixes with" if actions.is_blended(layout.rig) else "hides"
    return (
        f"The top layer, '{layout.keyed.name}', is a whole clip, and {does} the result. To play it "
        "alone, Apply or Remove the stack first."
    )


def silenced_keys(
    layout: Layout, old: Sequence[StoredLimb], new: Sequence[StoredLimb]
) -> list[str]:
    """Warn of layers' keys on controls that posed a limb, and since an update no longer do."""
    before, after = ({name for limb in each for name in limb.controls} for each in (old, new))
    keyed = (data_paths.split_bone_path(curve.data_path) for curve in layout.curves())
    if not (idle := sorted({path[0] for path in keyed if path} & (before - after))):
        return []
    return [
        f"The layers' keys on {listing(idle, 3)} no longer move the character, as other controls "
        "pose those limbs now. They are kept: switch the limbs back to use them."
    ]


def shifted_object_keys(layout: Layout, old: PreviousPose, new: PreviousPose) -> list[str]:
    """Warn if layers key the object, and the result under them has begun or ceased to.

    Combine adds a layer to the result's values where it has any, and otherwise to the origin.
    """
    basis = old.basis or new.basis
    if (old.basis is None) == (new.basis is None) or np.allclose(np.array(basis), np.eye(4)):
        return []
    if not any(map(sampling.moves_object, layout.curves())):
        return []
    return [
        f"The layers' keys on the object '{layout.rig.name}' now put it in another place, as the "
        "travel has moved between the object and its bones. Undo, or key the object again."
    ]
