"""Keep a pose driver's definition and its compiled drivers in step."""

import json
import uuid
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.anim import actions
from ...bridge.pose_driver import added_bones, baked, installer, rig_state
from ...bridge.pose_driver.plan import (
    Place,
    Plan,
    check_plan,
    dependency_of,
    make_plan,
    moved_bones,
)
from ...bridge.rig import armature
from ...core.errors import PosewrightError
from ...core.pose_driver.bone_blend import weight_bones_needed
from ...core.pose_driver.model import Driver, Output
from ...properties import pose_driver as stored
from ...properties.pose_driver import FORMAT_VERSION, drivers_of
from .renames import built_by_root, key_name, renamed_bones, renamed_outputs


@dataclass(frozen=True)
class PoseDriver:
    """A handle to one pose driver of a rig. It stays valid when either is renamed."""

    rig: Object
    uid: str

    @property
    def name(self) -> str:
        return str(item_of(self).name)

    @property
    def targets(self) -> list[str]:
        """The names of its targets, in order."""
        return [target.name for target in item_of(self).targets]

    @property
    def warnings(self) -> list[str]:
        """Sentences about what may make it act in a way that the user does not expect."""
        item = item_of(self)
        solo = item.solo and f"Target '{item.solo}' of '{item.name}' is solo, so it never fades."
        return list(filter(None, [item.warning, solo, double_bake_warning(self)]))


def list_drivers(rig: Object) -> list[PoseDriver]:
    return [
        PoseDriver(rig, item.uid)
        for item in drivers_of(armature.require_armature(rig, "rig")).drivers
    ]


def item_of(driver: PoseDriver) -> Any:
    """Return the property group in which the rig stores this driver."""
    if not isinstance(driver, PoseDriver):
        raise PosewrightError(
            f"The driver is {driver!r}; give one from add_pose_driver or pose_drivers."
        )
    for item in drivers_of(driver.rig).drivers:
        if item.uid == driver.uid:
            return item
    raise PosewrightError(f"That pose driver is no longer on '{driver.rig.name}'. Pick another.")


def is_linked(rig: Object) -> bool:
    return bool(rig.library or rig.override_library)


def editable(rig: Object) -> Any:
    """Return the rig's stored drivers, or raise if they cannot be edited in this file."""
    armature.require_armature(rig, "rig")
    if is_linked(rig):
        raise PosewrightError(f"'{rig.name}' is linked. Edit its pose drivers in its own file.")
    return drivers_of(rig)


def definition(driver: PoseDriver) -> Driver:
    """Read a driver's stored definition, with the names that its bones and outputs have now."""
    item, rig = item_of(driver), driver.rig
    parents = [definition(PoseDriver(rig, each.name)) for each in item.parents]
    found = stored.read_driver(item, renamed_bones(rig), parents)
    if drivers_of(rig).use_weight_bones:
        found = replace(found, weight_bones=added_bones.weight_bones(rig, item.uid))
    if not (moved := renamed_outputs(rig, item)):
        return found

    def now(output: Output) -> Output:
        if output.owner is None:
            return output
        if not output.is_shape_key:
            return replace(output, path=moved.get((output.owner, output.path), output.path))
        return replace(output, path=key_name(output.owner, output.path, moved))

    return replace(
        found, targets=[replace(t, outputs=list(map(now, t.outputs))) for t in found.targets]
    )


def sculpt_rows(driver: PoseDriver) -> dict[tuple[Object, str], Any]:
    """Return a driver's approved sculpts, by mesh and by the name that each key has now."""
    item = item_of(driver)
    moved = renamed_outputs(driver.rig, item) if item.sculpts else {}
    return {(r.mesh, key_name(r.mesh, r.key, moved)): r for r in item.sculpts if r.mesh}


def forget_shape(row: Any) -> None:
    """Let go of a sculpt's vertices, which a duplicate of the rig may still use."""
    shape, row.shape = row.shape, None
    if shape and not shape.users:
        bpy.data.meshes.remove(shape)


def _keep_sculpts(item: Any, keys: Container[tuple[Any, str]]) -> None:
    for index, row in reversed(list(enumerate(item.sculpts))):
        if (row.mesh, row.key) not in keys:
            forget_shape(row)
            item.sculpts.remove(index)


def combinations_of(driver: PoseDriver) -> list[PoseDriver]:
    """List the combinations that multiply this driver's weights."""
    items = drivers_of(driver.rig).drivers
    return [PoseDriver(driver.rig, each.uid) for each in items if driver.uid in each.parents]


def _dependencies(rig: Object, items: Iterable[Any]) -> Iterator[rig_state.Dependency]:
    """Yield the bones that each stored driver reads and moves, without reading all its values."""
    renamed, stored_items = renamed_bones(rig), {each.uid: each for each in drivers_of(rig).drivers}
    for item in items:
        solved = [stored_items[each.name] for each in item.parents] or [item]
        reads = [row.bone for each in solved for row in each.sources]
        reads += [each.eval_bone for each in solved if each.space == "EVAL"]
        driven = {row.bone for target in item.targets for row in target.bones}
        if item.only_listed:
            driven &= {row.bone for row in item.listed_bones}
        paths = [o.path for target in item.targets for o in target.outputs if o.owner == rig]
        moved = moved_bones(driven, paths)
        yield [renamed.get(each, each) for each in reads], [renamed.get(e, e) for e in moved]


def plan_for(rig: Object, uid: str, driver: Driver, more: Sequence[Driver] = ()) -> Plan:
    """Find what a definition would drive, changing nothing, and raise if it would not compile.

    `more` are drivers that are about to be added too.
    """
    items = [item for item in editable(rig).drivers if item.uid != uid]
    if not driver.name.strip() or driver.name in [each.name for each in (*items, *more)]:
        raise PosewrightError(
            f"The pose driver name '{driver.name}' is empty or taken. Give another."
        )
    others = chain(_dependencies(rig, items), (dependency_of(rig, each) for each in more))
    plan = check_plan(rig, uid, driver, others)
    installer.check_free(plan)
    return plan


def commit(driver: PoseDriver, new: Driver, write: bool = True) -> None:
    """Check the new definition, and only then store it and compile it with its combinations."""
    rig, item = driver.rig, item_of(driver)
    plan_for(rig, driver.uid, new)
    check_combinations(driver, new)
    renamed = _renamed_target(driver.targets, new)
    _store_renames(rig)
    for (_, key), row in sculpt_rows(driver).items():
        row.key = key
    if write:
        if drivers_of(rig).use_weight_bones and (needed := weight_bones_needed(new)):
            added_bones.fit_weight_bones(rig, {driver.uid: needed})
        stored.write_driver(item, new)
    for name in renamed.values():
        stored.rename_factors(item, driver.targets, name)
    _keep_sculpts(item, {(o.owner, o.path) for target in new.targets for o in target.outputs})
    _compile(driver)
    for each in combinations_of(driver):
        compile_edited(rig, item_of(each))


def _renamed_target(before: Sequence[str], new: Driver) -> dict[str, str]:
    """Map a target's old name to its new one, if that is all that has changed of the names."""
    pairs = zip(before, new.targets, strict=False)
    changed = {old: target.name for old, target in pairs if old != target.name}
    return changed if len(changed) == 1 and len(before) == len(new.targets) else {}


def check_combinations(driver: PoseDriver, new: Driver) -> None:
    """Raise if a combination would not compile once a driver has the definition `new`."""
    for each in combinations_of(driver):
        _check_combination(
            each, definition(each), driver.name, new, _renamed_target(driver.targets, new)
        )


def _check_combination(
    combination: PoseDriver, now: Driver, old_name: str, new: Driver, renamed: Mapping[str, str]
) -> None:
    number = [each.name for each in now.parents].index(old_name)
    names = [*renamed, *(target.name for target in new.targets)]
    for target in (each for each in now.targets if each.factors[number] not in names):
        raise PosewrightError(
            f"Target '{target.factors[number]}' of '{old_name}' is part of the combination "
            f"'{target.name}'. Remove that from '{now.name}' first."
        )
    if not renamed and new.read_bones != now.parents[number].read_bones:
        parents = [new if each.name == old_name else each for each in now.parents]
        plan_for(combination.rig, combination.uid, replace(now, parents=parents))


def _compile(driver: PoseDriver) -> None:
    rig, item = driver.rig, item_of(driver)
    # Stored values have single precision, and what is compiled must be what a check would find.
    now = definition(driver)
    plan = make_plan(rig, driver.uid, now, solo=item.solo)
    _install(driver, plan)
    rests = {bone: added_bones.describe(rig, bone) for bone in now.driven_bones}
    item.driven_rests, item.built_version = json.dumps(rests), FORMAT_VERSION
    item.error, item.warning = "", " ".join(plan.warnings)
    if item.solo and item.solo not in driver.targets:
        item.solo = ""
        restore_pose(driver)
    drivers_of(rig).version = FORMAT_VERSION


def _install(driver: PoseDriver, plan: Plan) -> None:
    item = item_of(driver)
    moved = renamed_outputs(driver.rig, item)
    rests = {
        Place(root, moved.get((root, row.path), row.path), row.index): row.rest
        for root, rows in built_by_root(item).items()
        for row in rows
    }
    installer.install(plan, rests)
    item.built.clear()
    for place, rest in plan.rests.items():
        row = item.built.add()
        stored.refer(row, "root", place.root)
        row.path, row.index, row.rest = place.path, place.index, rest
        row.signature = installer.signature_at(place)


def use_weight_bones(rig: Object, use: bool) -> None:
    """Give every driver that moves bones its weight bones, or take them all away."""
    group = editable(rig)
    drivers = {each: definition(each) for each in list_drivers(rig)}
    if not drivers:
        raise PosewrightError(f"'{rig.name}' has no pose drivers. Add one first.")
    for each, now in drivers.items():
        plan_for(rig, each.uid, now)
    _store_renames(rig)
    counts = {each.uid: use * weight_bones_needed(now) for each, now in drivers.items()}
    if use:
        added_bones.fit_weight_bones(rig, counts)
    group.use_weight_bones = use
    for each in drivers:
        commit(each, definition(each), write=bool(renamed_outputs(rig, item_of(each))))
    if not use:
        added_bones.fit_weight_bones(rig, counts)
    _store_renames(rig)


def add(rig: Object, new: Driver) -> PoseDriver:
    """Store and compile a new driver, and make it the active one."""
    driver = PoseDriver(rig, uuid.uuid4().hex[:6])
    plan_for(rig, driver.uid, new)
    _store_renames(rig)
    group = drivers_of(rig)
    group.active_driver = len(group.drivers)
    group.drivers.add().uid = driver.uid
    commit(driver, new)
    return driver


def make_active(driver: PoseDriver, target: str) -> None:
    """Show a driver and one of its targets in the sidebar."""
    drivers_of(driver.rig).active_driver = list_drivers(driver.rig).index(driver)
    item_of(driver).active_target = driver.targets.index(target)


def commit_muted(driver: PoseDriver, muted: Driver) -> None:
    """Commit a muted definition. A driver that does not compile is taken off the rig instead."""
    try:
        commit(driver, muted)
    except PosewrightError as error:
        _mute_broken(driver, muted, error)


def remove(driver: PoseDriver) -> None:
    """Take a driver off its rig, and delete its definition."""
    item_of(driver)
    group, index = editable(driver.rig), list_drivers(driver.rig).index(driver)
    for each in combinations_of(driver):
        raise PosewrightError(
            f"Pose driver '{driver.name}' is part of the combination '{each.name}'. "
            "Remove that first."
        )
    remove_compiled(driver)
    restore_pose(driver)
    _keep_sculpts(item_of(driver), ())
    added_bones.fit_weight_bones(driver.rig, {driver.uid: 0})
    group.drivers.remove(index)
    group.active_driver = max(min(index, len(group.drivers) - 1), 0)
    if not group.drivers:
        driver.rig.property_unset("posewright_drivers")


def restore_pose(driver: PoseDriver) -> None:
    """Put back what a solo of the whole pose moved."""
    item = item_of(driver)
    rig_state.set_channels(driver.rig, stored.bones_from_json(item.before_solo))
    item.before_solo = ""


def remove_compiled(driver: PoseDriver) -> None:
    """Remove all that a driver compiled and put its outputs at rest. Its definition stays."""
    _install(driver, Plan(driver.rig, driver.uid))


def _store_renames(rig: Object) -> None:
    """Write renamed bones into every definition, and note the bones as they are now."""
    group = drivers_of(rig)
    if renamed := renamed_bones(rig):
        for driver in list_drivers(rig):
            stored.write_driver(item := item_of(driver), definition(driver))
            for row, name in product(item.sculpts, ("pose", "switches")):
                by_bone = json.loads(getattr(row, name) or "{}")
                setattr(row, name, json.dumps({renamed.get(b, b): v for b, v in by_bone.items()}))
    group.bone_names = json.dumps(rig.data.bones.keys())
    group.bone_places = json.dumps(rig_state.rest_places(rig).round(5).tolist())


def compile_edited(rig: Object, item: Any) -> None:
    """Compile a driver after a user has edited one of its stored properties.

    A property's callback cannot raise, so an error is stored for the panel to show.
    """
    driver = PoseDriver(rig, item.uid)
    try:
        # Rewriting its lists would pull the edited property from under the user's mouse.
        commit(driver, definition(driver), write=bool(renamed_outputs(rig, item)))
    except PosewrightError as error:
        item_of(driver).error = str(error)
        if item.mute and not is_linked(rig) and rig.mode != "EDIT":
            _mute_broken(driver, definition(driver), error)


def _mute_broken(driver: PoseDriver, muted: Driver, error: PosewrightError) -> None:
    """Mute a driver that does not compile. Taking it off the rig needs no plan."""
    editable(driver.rig)
    item = item_of(driver)
    if not item.mute or renamed_outputs(driver.rig, item):
        stored.write_driver(item, muted)
    remove_compiled(driver)
    item.error = str(error)


def bakes(rig: Object) -> dict[Any, Any]:
    """Find the datablocks that play a bake of the rig's pose drivers, each with the bake's mark."""
    items = drivers_of(rig).drivers
    roots: set[Any] = {rig}
    for output in (o for item in items for target in item.targets for o in target.outputs):
        keys = output.mesh and getattr(output.mesh.data, "shape_keys", None)
        roots.add(keys if output.is_shape_key else stored.referent(output, "owner"))
    animated = (root for root in roots if getattr(root, "animation_data", None))
    notes = {root: baked.mark_of(actions.assigned(root)[0]) for root in animated}
    return {r: n for r, n in notes.items() if n and any(i.uid in n["uids"] for i in items)}


def double_bake_warning(driver: PoseDriver) -> str:
    """Return a warning if a live driver is also baked into the rig's action, or else "".

    A driver replaces a shape key's keys, but it adds to a bone's, which then moves twice.
    """
    item, action = item_of(driver), actions.assigned(driver.rig)[0]
    if item.mute or item.uid not in baked.uids_in(action) or not any(t.bones for t in item.targets):
        return ""
    return (
        f"'{item.name}' is also baked into '{action.name}', so its bones move twice. "
        "Mute it, or use Remove Bake."
    )


def problem_of(driver: PoseDriver, rebuild: bool = False) -> str:
    """Say how what is compiled differs from the definition, or "". `rebuild` mends it if it can."""
    try:
        now, item = definition(driver), item_of(driver)
        plan_for(driver.rig, driver.uid, now)
        plan = make_plan(driver.rig, driver.uid, now, solo=item.solo)
        is_older = item.built_version < FORMAT_VERSION
        faults = (installer.older_faults if is_older else installer.faults)(plan)
        # The sidebar shows the stored names, which are the old ones until the next commit.
        renamed = renamed_bones(driver.rig) or renamed_outputs(driver.rig, item)
        if rebuild and (faults or is_older or renamed):
            commit(driver, now)
        elif faults:
            return f"Pose driver '{now.name}': {', and '.join(faults)}."
    except PosewrightError as error:
        return str(error)
    return ""


def check_drivers(rig: Object, rebuild: bool = False) -> list[str]:
    """List the problems of the rig's drivers, or with `rebuild` those that cannot be mended."""
    drivers = list_drivers(rig)
    if is_linked(rig) and not rebuild:
        return []  # it is checked in its own file
    return list(dict.fromkeys(filter(None, [problem_of(each, rebuild) for each in drivers])))
