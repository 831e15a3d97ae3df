"""Add the targets that come in only when targets of several drivers do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Target, unused
from . import store
from .capture import current_weights
from .store import PoseDriver, definition


def add_combination(
    factors: Sequence[tuple[PoseDriver, str]], name: str | None = None
) -> tuple[PoseDriver, str]:
    """Add a target whose weight is the product of these targets', and return where it is.

    All combinations of the same drivers are targets of one driver, which is made if need be.
    """
    drivers = [driver for driver, _ in factors]
    parents = [definition(each) for each in drivers]
    if len({*drivers}) < max(len(drivers), 2) or len({each.rig for each in drivers}) > 1:
        raise PosewrightError(
            "A combination needs targets of different drivers of one rig. Pick others."
        )
    chosen = {p.name: p.target(own).name for p, (_, own) in zip(parents, factors, strict=True)}
    known = {each: definition(each) for each in store.combinations_of(drivers[0])}
    found = next(
        (d for d, now in known.items() if {p.name for p in now.parents} == {*chosen}), None
    )
    taken = [each.name for each in store.list_drivers(drivers[0].rig)]
    old = known[found] if found else Driver(unused(" + ".join(chosen), taken), (), parents=parents)
    own = [chosen[parent.name] for parent in old.parents]
    name = unused(" + ".join(own), [each.name for each in old.targets]) if name is None else name
    new = replace(old, targets=[*old.targets, Target(name, (), factors=own)])
    if found:
        store.commit(found, new)
    found = found or store.add(drivers[0].rig, new)
    store.make_active(found, name)
    return found, name


def release(driver: PoseDriver, name: str) -> None:
    """Remove the combinations of a target, if they only kept the look of others at its pose."""
    kept = {}
    for combination in store.combinations_of(driver):
        now = definition(combination)
        at = [each.name for each in now.parents].index(driver.name)
        using = [each for each in now.targets if each.factors[at] == name]
        if not all(t.outputs and all(each.borrowed for each in t.outputs) for t in using):
            return
        if using:
            kept[combination] = replace(now, targets=[t for t in now.targets if t not in using])
    for combination, new in kept.items():
        store.commit(combination, new)


def strongest_targets(rig: Object) -> list[tuple[str, str]]:
    """Name each driver with its target that is most on in the current pose, the strongest first.

    Targets at rest do not count.
    """
    found = []
    for now in map(definition, store.list_drivers(rig)):
        with suppress(PosewrightError):
            weights = zip(current_weights(rig, now).tolist(), now.targets, strict=True)
            own = [(w, t.name) for w, t in weights if any(each.change.any() for each in t.sources)]
            found += [(*max(own), now.name)] if own else []
    return [(driver, target) for _, target, driver in sorted(found, key=lambda row: -row[0])]
