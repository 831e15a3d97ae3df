"""Settings for poses: a rig's flipping, saved with it, and the sidebar's, which are not."""

import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import bpy
from bpy import props
from bpy.types import Action, AddonPreferences, Context, Object, PropertyGroup

from ..core.errors import PosewrightError

FORMAT_VERSION = 1
PACKAGE = str(__package__).rpartition(".")[0]
LOCAL = "LOCAL"
INSERT_MODES = [
    ("REPLACE", "Replace", "Remove the keys in the snippet's range"),
    ("MERGE", "Merge", "Keep the keys, except where the snippet has one on the same frame"),
    ("PUSH", "Push", "Move the character's keys from the playhead on to after the snippet"),
]

# The layer above fills these in: which libraries are listed, and what the slider does.
hooks: dict[str, Callable[..., Any]] = {}
selected: list[tuple[str, str]] = []  # the name and file of each pose of Select Several
_library_items: list[tuple[str, str, str, int]] = []  # Blender does not keep the strings alive
_DISPLAY = SimpleNamespace(tile_size=68, rows=4, play_snippets=True)


def flipping_of(rig: Object) -> tuple[str, dict[str, str]]:
    """Return the mirror axis or "AUTO", and the rule of each bone that does not just mirror."""
    data: Any = rig.data
    if not hasattr(data, "posewright"):
        raise PosewrightError("Posewright is not registered. Call posewright.register() first.")
    if data.posewright.version > FORMAT_VERSION:
        raise PosewrightError(
            f"The flip settings of '{rig.name}' were saved by a newer Posewright. Update it."
        )
    rules = {bone.name: bone.posewright_flip for bone in data.bones}
    return data.posewright.mirror_axis, {b: rule for b, rule in rules.items() if rule != "MIRROR"}


def posewright_takes_clicks() -> bool:
    """Tell whether the preferences give clicks on pose assets to Posewright."""
    addon: Any = bpy.context.preferences.addons.get(PACKAGE)
    return addon is None or addon.preferences.clicks == "POSEWRIGHT"


def display() -> Any:
    """Return the preferences for the Poses tab, or their defaults if this is not an add-on."""
    addon = bpy.context.preferences.addons.get(PACKAGE)
    return addon.preferences if addon else _DISPLAY


def libraries(_self: Any, context: Any) -> list[tuple[str, str, str, int]]:
    # Numbered by name, or disabling one library would change the choice to another.
    items = [(LOCAL, "Current File", "", 0)] + [
        (name, name, str(root), zlib.crc32(name.encode()) % 2**24 + 1)
        for name, root in hooks["libraries"]().items()
    ]
    if items != _library_items:
        _library_items[:] = items
    return _library_items


def _stamp(self: Any, _context: Context) -> None:
    settings = self.id_data.posewright
    settings.version = max(settings.version, FORMAT_VERSION)


def _first_page(self: Any, _context: Context) -> None:
    self.page = 0


def _other_library(self: Any, _context: Context) -> None:
    self.catalog = ""


def _save_preferences(_self: Any, context: Context) -> None:
    context.preferences.is_dirty = True


class POSEWRIGHT_PG_armature(PropertyGroup):
    version: props.IntProperty(options={"HIDDEN"})
    mirror_axis: props.EnumProperty(
        name="Mirror",
        description="The armature's own axis that runs from one side to the other",
        items=[("AUTO", "Automatic", "Find it from the bones"), *((a, a, "") for a in "XYZ")],
        options=set(),
        update=_stamp,
    )


class POSEWRIGHT_PG_way_back(PropertyGroup):
    """The pose that was assigned to a rig, and the action and slot that it replaced."""

    pose: props.PointerProperty(type=Action)
    action: props.PointerProperty(type=Action)
    slot: props.StringProperty()


class POSEWRIGHT_PG_poses(PropertyGroup):
    library: props.EnumProperty(name="Library", items=libraries, update=_other_library)
    catalog: props.StringProperty(name="Catalog", update=_first_page)
    favourites: props.BoolProperty(
        name="Favourites", description="Show only the poses with a star", update=_first_page
    )
    selecting: props.BoolProperty(
        name="Select Several",
        description="Have clicks select poses and not apply them, to edit several at once. "
        "Shift+click selects a range",
        update=lambda _self, _context: selected.clear(),
    )
    search: props.StringProperty(
        name="Search",
        description="Show only poses with these words in their names, catalogs, tags or "
        " descriptions (Ctrl+F)",
        options={"TEXTEDIT_UPDATE"},
        update=_first_page,
    )
    page: props.IntProperty(min=0)
    as_list: props.BoolProperty(
        name="List", description="Show names in place of thumbnails", update=_first_page
    )
    revealing: props.BoolProperty()
    active_file: props.StringProperty()
    active_name: props.StringProperty()
    flip: props.BoolProperty(name="Flip", description="Apply poses mirrored, left for right")
    follow_side: props.BoolProperty(
        name="Follow Selected Side",
        description="Flip a pose when only the bones of its other side are selected",
        default=True,
    )
    additive: props.BoolProperty(
        name="Add", description="Add a pose's difference from rest on top of the current pose"
    )
    in_place: props.BoolProperty(
        name="In Place",
        description="Leave the character where it stands and facing the same way",
    )
    insert_mode: props.EnumProperty(
        name="Existing Keys",
        description="What Insert at Playhead does with the keys that the rig already has",
        items=INSERT_MODES,
    )
    reference: props.PointerProperty(
        type=Action,
        name="Reference",
        description="When adding, take the difference from this pose and not from rest",
        poll=lambda _self, action: action.asset_data is not None,
    )
    retarget: props.EnumProperty(
        name="Retarget",
        description="When to put a pose through the retargeter",
        items=[
            ("AUTO", "Other Rigs", "When the rig lacks most of the pose's bones"),
            ("ALWAYS", "Always", "Also when the names match, as the rest poses may not"),
            ("NEVER", "Never", "Match bones by name alone"),
        ],
    )
    source: props.PointerProperty(
        type=Object,
        name="Made On",
        description="The rig that a pose from Blender's own library was made on, to retarget it",
        poll=lambda _self, obj: obj.type == "ARMATURE",
    )
    amount: props.FloatProperty(
        name="Blend",
        description="Drag to blend the chosen pose in",
        subtype="PERCENTAGE",
        precision=0,
        min=-1000,
        max=1000,
        soft_min=-50,
        soft_max=150,
        get=lambda _self: hooks["get_amount"](),
        set=lambda _self, value: hooks["set_amount"](value),
    )


class POSEWRIGHT_AP_preferences(AddonPreferences):
    bl_idname = PACKAGE

    clicks: props.EnumProperty(
        name="Pose Clicks",
        description="Who applies a pose that is double-clicked in the Asset Browser, while "
        "Blender's Pose Library add-on is on too",
        items=[("POSEWRIGHT", "Posewright", ""), ("BLENDER", "Blender's Pose Library", "")],
    )
    tile_size: props.IntProperty(
        name="Tile Size",
        description="The least width of a thumbnail in the Poses tab",
        subtype="PIXEL",
        default=_DISPLAY.tile_size,
        min=48,
        max=200,
        update=_save_preferences,
    )
    rows: props.IntProperty(
        name="Rows",
        description="Rows of thumbnails on a page of the Poses tab",
        default=_DISPLAY.rows,
        min=1,
        max=20,
        update=_save_preferences,
    )
    play_snippets: props.BoolProperty(
        name="Play Snippets",
        description="Show the thumbnails of snippets in motion",
        default=_DISPLAY.play_snippets,
        update=_save_preferences,
    )

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        self.layout.row().prop(self, "clicks", expand=True)


CLASSES = (
    POSEWRIGHT_PG_armature,
    POSEWRIGHT_PG_way_back,
    POSEWRIGHT_PG_poses,
    POSEWRIGHT_AP_preferences,
)


def _places() -> dict[tuple[Any, str], Any]:
    rule = props.EnumProperty(
        name="On Flip",
        description="What flipping does with this bone and its partner",
        items=[
            ("MIRROR", "Mirror", "Give the partner the mirror image"),
            ("COPY", "Copy", "Give the partner the same values, as for a slider on a face board"),
            ("SKIP", "Skip", "Leave the values on this bone, unflipped"),
        ],
        options=set(),
        update=_stamp,
    )
    types = bpy.types
    return {
        (types.Armature, "posewright"): props.PointerProperty(type=POSEWRIGHT_PG_armature),
        (types.Bone, "posewright_flip"): rule,
        (types.Object, "posewright_way_back"): props.PointerProperty(type=POSEWRIGHT_PG_way_back),
        (types.WindowManager, "posewright_poses"): props.PointerProperty(type=POSEWRIGHT_PG_poses),
    }


def attach() -> None:
    for (kind, name), definition in _places().items():
        setattr(kind, name, definition)


def detach() -> None:
    for kind, name in _places():
        delattr(kind, name)
