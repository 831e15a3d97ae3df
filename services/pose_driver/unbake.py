"""Make baked pose drivers live again."""

from dataclasses import replace

from bpy.types import Action, Object

from ...bridge.anim import actions
from ...bridge.pose_driver import baked, rig_state
from ...core.errors import PosewrightError, listing
from ...properties.pose_driver import bones_from_json
from ..stack import ownership
from . import store
from .store import commit, definition


def remove_bake(rig: Object) -> None:
    """Go back to the actions from before the last bake, and unmute its drivers."""
    store.editable(rig)
    notes = store.bakes(rig)
    if not notes:
        raise PosewrightError(f"'{rig.name}' plays no bake of its pose drivers.")
    if any(root.animation_data.use_tweak_mode for root in notes):
        raise PosewrightError(f"'{rig.name}' is in NLA tweak mode. Leave it first.")
    uids = {uid for note in notes.values() for uid in note["uids"].split()}
    live = {each: definition(each) for each in store.list_drivers(rig) if each.uid in uids}
    live = {d: replace(now, settings=replace(now.settings, mute=False)) for d, now in live.items()}
    for each, now in live.items():
        store.plan_for(rig, each.uid, now)
    for root, note in notes.items():
        ownership.keep(actions.assigned(root)[0])  # it may have been worked on since
        actions.assign(root, note.get("before"), note["slot"])
        rig_state.set_channels(rig, bones_from_json(note["pose"]))
    for each, now in live.items():
        commit(each, now)


def drop_stale_bake(rig: Object) -> list[str]:
    """Remove a bake before the rig gets other motion, which it would not fit. Return warnings."""
    if not rig.posewright_drivers.drivers:  # type: ignore[attr-defined]
        return []
    try:
        kept = [action.name for root in store.bakes(rig) if (action := actions.assigned(root)[0])]
        if not kept:
            return []
        remove_bake(rig)
    except PosewrightError as error:
        return [f"The pose drivers' bake may not fit this motion. {error}"]
    return [
        "The pose drivers were baked for the earlier motion, so they are live again. "
        f"The bake, with any keys that you added to it, is kept as {listing(kept)}."
    ]


def is_bake_of(action: Action | None, original: Action | None) -> bool:
    """Tell whether `action` is a copy of `original` with pose drivers baked into it."""
    note = baked.mark_of(action)
    return bool(note and original and note.get("before") == original)
