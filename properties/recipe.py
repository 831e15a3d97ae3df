"""Convert between a stored stack and the core's Recipe."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace

from ..core.analysis.contacts import Contact
from ..core.retarget.chains import BoneMap, Chain
from ..core.settings import ChainSettings, specs
from ..core.skin.touches import Touch
from ..core.stack.recipe import GROUPS, Recipe, group_of
from ..core.stack.table import NEW_STEPS, STEPS
from . import declared
from .stack_json import read_controls, write_controls
from .stack_types import Stack
from .updates import bring_up_to_date, set_undoably, suppress_updates


def read_chains(stack: Stack) -> list[Chain]:
    """Return the stack's chains, but for those that are still being filled in."""
    return [
        Chain(
            item.name,
            (item.source_first, item.source_last or item.source_first),
            (item.target_first, item.target_last or item.target_first),
            declared.read(ChainSettings, item),
        )
        for item in stack.chains
        if item.source_first and item.target_first
    ]


def read_contacts(stack: Stack) -> list[Contact]:
    return [Contact(item.leg, item.start, item.end) for item in stack.contacts]


def read_touches(stack: Stack) -> list[Touch]:
    return [Touch(item.side, item.part, item.start, item.end) for item in stack.touches]


def read_shape(stack: Stack) -> dict[str, bool]:
    return {item.name: item.include for item in stack.shape_parts if item.name}


def with_own_shape(stack: Stack, recipe: Recipe) -> Recipe:
    """Give a caller's recipe the character's list of meshes and groups, unless it has one."""
    return recipe if recipe.shape is not None else replace(recipe, shape=read_shape(stack))


def read_recipe(stack: Stack) -> Recipe:
    """Return the stack's recipe, without keyed settings. A step that was not added is off."""
    groups = {name: declared.read(group, getattr(stack, name)) for name, group in GROUPS.items()}
    offsets = {item.bone: item.rotation[:] for item in stack.offsets if item.bone}
    pins = {item.bone: item.leader for item in stack.bone_pins if item.bone and item.leader}
    chains = read_chains(stack) if stack.chains_edited else None
    recipe = Recipe(
        bone_map=BoneMap(chains, offsets, read_controls(stack), pins),
        contacts=read_contacts(stack) if stack.contacts_edited else None,
        touches=read_touches(stack) if stack.touches_edited else None,
        shape=read_shape(stack),
        spine=[item.bone for item in stack.spines if item.bone],
        foot_bones=[item.bone for item in stack.foot_bones if item.bone],
    )
    return recipe.with_groups(**groups).without(*STEPS.keys() - stack.steps)


def write_recipe(stack: Stack, recipe: Recipe) -> None:
    """Store a recipe's steps, settings, bone map and contacts, without updating the result."""
    stack.steps = set(filter(recipe.runs, STEPS))
    with suppress_updates():
        for name in GROUPS:
            declared.write(recipe.group(name), getattr(stack, name))
        for items, bones in ((stack.spines, recipe.spine), (stack.foot_bones, recipe.foot_bones)):
            items.clear()
            for bone in bones:
                items.add().bone = bone
        shape = with_own_shape(stack, recipe).shape or {}
        stack.shape_parts.clear()
        for name, include in shape.items():
            part = stack.shape_parts.add()
            part.name, part.include = name, include
    write_map(stack, recipe.bone_map)
    stack.touches_edited = recipe.touches is not None
    write_touches(stack, recipe.touches or ())
    stack.contacts_edited = recipe.contacts is not None
    write_contacts(stack, recipe.contacts or ())


def write_map(stack: Stack, bone_map: BoneMap) -> None:
    bring_up_to_date(stack)
    write_controls(stack, bone_map.controls)
    stack.offsets.clear()
    stack.bone_pins.clear()
    with suppress_updates():
        for bone, rotation in bone_map.offsets.items():
            item = stack.offsets.add()
            item.bone, item.rotation = bone, rotation
        for bone, leader in bone_map.pins.items():
            pin = stack.bone_pins.add()
            pin.bone, pin.leader = bone, leader
    stack.chains_edited = bone_map.chains is not None
    write_chains(stack, bone_map.chains or ())


def write_chains(stack: Stack, chains: Sequence[Chain]) -> None:
    stack.chains.clear()
    for chain in chains:
        add_chain(stack, chain)


def add_chain(stack: Stack, chain: Chain) -> None:
    with suppress_updates():
        item = stack.chains.add()
        item.name = chain.name
        item.source_first, item.source_last = chain.source
        item.target_first, item.target_last = chain.target
        declared.write(chain.settings, item)


def write_contacts(stack: Stack, contacts: Sequence[Contact]) -> None:
    stack.contacts.clear()
    with suppress_updates():
        for contact in sorted(contacts, key=lambda each: each.start):
            item = stack.contacts.add()
            item.leg, item.start, item.end = contact.leg, contact.start, contact.end


def write_touches(stack: Stack, touches: Sequence[Touch]) -> None:
    stack.touches.clear()
    with suppress_updates():
        for touch in sorted(touches, key=lambda each: each.start):
            item = stack.touches.add()
            item.side, item.part, item.start, item.end = astuple(touch)


def start_steps(stack: Stack, undo: ExitStack, steps: Collection[str] = NEW_STEPS) -> None:
    """Give a stack with no result the steps of a new retarget, and have `undo` take them back."""
    if stack.result is None:
        set_undoably(undo, stack, steps=set(steps))
        set_undoably(undo, stack.body, body_contact=True)


def reset_setting(stack: Stack, name: str) -> None:
    group = group_of(name)
    with suppress_updates():
        setattr(getattr(stack, group), name, specs(GROUPS[group])[name].default)


def drop_step(stack: Stack, step: str) -> None:
    """Take a step off the stack, and reset its settings and objects."""
    stack.steps -= {step}
    inputs = STEPS[step].inputs
    with suppress_updates():
        declared.reset(GROUPS[step], getattr(stack, step))
        if "path" in inputs:
            stack.path = None
        if "look_at" in inputs:
            stack.look_at = None
        if "ground" in inputs:
            stack.ground_object = stack.ground_collection = None
    if "spine" in inputs:
        stack.spines.clear()
    if "marks" in inputs:
        stack.marks.clear()
    if "shape" in inputs:  # whose list is the character's, and stays for the next clip
        stack.touches.clear()
        stack.touches_edited = False
