"""Use the pose library with simulated mouse and keys. See window_driver.py."""

import sys
import tempfile
from pathlib import Path

import addon_utils
import bpy
import numpy as np

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of, window

api, seen = module("api"), {}


def build(folder):
    """Three poses in a library, which move the root to x = 1, 2 and 3 mm and raise an arm."""
    figures = module("services.demo.figure")
    bpy.data.batch_remove(bpy.data.objects)
    rig = module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    bpy.context.preferences.filepaths.asset_libraries.new(name="Studio", directory=folder)
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.pose.select_all(action="DESELECT")
    for number, name in enumerate(("A Low", "B Middle", "C High"), 1):
        rig.pose.bones["root"].location.x = number / 1000
        rig.pose.bones["upper_arm.L"].rotation_quaternion = (1, 0.4 * number - 0.7, 0, 0)
        api.create_pose(rig, name, library="Studio", catalog="Arms")
    clear()


def root():
    return round(1000 * bpy.data.objects["Brute"].pose.bones["root"].location.x, 2)


def clear():
    module("bridge.anim.pose_state").clear_pose(bpy.data.objects["Brute"])


def click(x, y, **more):
    mouse.move(x - 1, y)
    yield
    mouse.move(x, y)
    for key in more:
        mouse.send(f"LEFT_{key.upper()}", "PRESS", **more)
    yield
    mouse.tap("LEFTMOUSE", **more)
    yield
    for key in more:
        mouse.send(f"LEFT_{key.upper()}", "RELEASE")


def slide(pixels):
    for _ in range(3):
        mouse.move(mouse.x + pixels / 3, mouse.y)
        yield


def state():
    return bpy.context.window_manager.posewright_poses


def housekeeping_steps(first):
    clear()
    state().selecting = True
    yield from click(first[0] + 155, first[1])
    yield from click(first[0] + 78, first[1])
    mouse.tap("RIGHTMOUSE")
    yield from photograph("tile menu")
    mouse.tap("T")  # Toggle Favourite
    yield
    seen["favourites"] = root(), [pose.name for pose in api.list_poses("Studio") if pose.favourite]
    state().selecting = False
    with bpy.context.temp_override(window=window(), area=area_of("VIEW_3D")):
        bpy.ops.wm.call_panel(name="POSEWRIGHT_PT_pose_display")
    yield
    mouse.tap("ESC")
    mouse.move(*first)
    yield


def workbench_colours():
    """The brightest red, green and blue of a preview from the viewport, in two colours."""
    shading, found = bpy.context.scene.display.shading, []
    shading.color_type, shading.light = "SINGLE", "FLAT"
    for shading.single_color in ((1, 0, 0), (0, 0, 1)):
        with bpy.context.temp_override(window=window()):
            pose = api.create_pose(bpy.data.objects["Brute"], "Colour", view="VIEWPORT")
        pixels = np.reshape(pose.preview.image_pixels_float[:], (-1, 4))
        found.append(pixels[:, :3].max(axis=0).round().tolist())
        api.delete_pose(pose)
    return found


def sidebar_steps():
    area = area_of("VIEW_3D")
    area.spaces.active.show_region_ui = True
    yield
    panel = region_of(area, "UI")
    panel.active_panel_category = "Poses"
    state().library = "Studio"
    mouse.move(panel.x + 50, panel.y + 50)
    yield from photograph("sidebar")
    first = panel.x + 55, panel.y + panel.height - 250
    yield from click(*first)
    seen["click"] = root()
    mouse.tap("RIGHT_ARROW")
    yield
    seen["arrow"] = root(), bpy.context.scene.frame_current
    yield from click(*first, ctrl=True)
    seen["ctrl click"] = root()

    clear()
    yield from click(*first, shift=True)
    yield from slide(150)
    seen["blend"] = [root()]
    yield from photograph("blend")
    for key in ("TAB", "TAB", "ESC"):
        mouse.tap(key)
        yield
        seen["blend"].append(round(root(), 1))
    yield from click(*first, shift=True)
    yield from slide(-75)
    mouse.tap("LEFTMOUSE")
    yield
    seen["confirm"] = root()
    clear()
    yield from click(*first, shift=True)
    for key, letter in (("ONE", "1"), ("THREE", "3"), ("ZERO", "0")):
        mouse.tap(key, unicode=letter)
    mouse.tap("RET")
    yield
    seen["typed"] = root()

    clear()
    mouse.move(*first)
    yield
    mouse.send("LEFTMOUSE", "PRESS")
    yield
    yield from slide(150)  # over the other two tiles
    mouse.send("LEFTMOUSE", "RELEASE")
    yield
    seen["drag"] = round(root(), 1), state().active_name
    yield from housekeeping_steps(first)

    mouse.tap("F", ctrl=True)
    yield
    mouse.tap("H", unicode="h")
    yield from photograph("search")
    mouse.tap("RET")
    yield
    yield from click(*first)
    seen["search"] = root()

    state().catalog = "Arms"
    yield from click(panel.x + 100, panel.y + panel.height - 48)
    yield from photograph("create")
    for _ in range(2):  # the name, and then the dialog
        mouse.tap("RET")
        yield
    made = [pose for pose in api.list_poses("Studio") if pose.name == "Pose"]
    seen["created"] = [pose.catalog for pose in made]
    for pose in made:
        api.delete_pose(pose)


def shelf_steps():
    area = area_of("VIEW_3D")
    area.spaces.active.show_region_asset_shelf = True
    yield from photograph("shelf")
    shelf = region_of(area, "ASSET_SHELF")
    second = shelf.x + 110, shelf.y + shelf.height - 35
    clear()
    yield from click(*second)
    seen["shelf click"] = root()
    clear()
    mouse.send("LEFTMOUSE", "PRESS")
    yield
    yield from slide(225)
    mouse.send("LEFTMOUSE", "RELEASE")
    yield
    seen["shelf drag"] = root()


def browser_steps():
    area = area_of("VIEW_3D")
    area.ui_type = "ASSETS"
    yield
    area.spaces.active.params.asset_library_reference = "Studio"
    area.spaces.active.show_region_tool_props = True
    yield from photograph("browser")
    files = region_of(area, "WINDOW")
    seen["double click"] = []
    for built_in, winner in (
        (True, "POSEWRIGHT"),
        (True, "BLENDER"),
        (False, "BLENDER"),
        (True, "POSEWRIGHT"),
    ):
        (addon_utils.enable if built_in else addon_utils.disable)("pose_library", default_set=True)
        bpy.context.preferences.addons[
            api.__package__.rpartition(".")[0]
        ].preferences.clicks = winner
        area.tag_redraw()
        yield
        yield
        # A double click cannot be simulated, so a key is bound to what it is bound to, in order.
        configs = bpy.context.window_manager.keyconfigs
        bound = configs.user.keymaps["File Browser Main"].keymap_items
        bound = [each for each in bound if each.value == "DOUBLE_CLICK" and "pose" in each.idname]
        keys = configs.addon.keymaps.new(
            name="File Browser", space_type="FILE_BROWSER"
        ).keymap_items
        for old in list(keys):
            keys.remove(old)
        for name, given in reversed([(each.idname, dict(each.properties)) for each in bound]):
            item = keys.new(name, "J", "PRESS")
            for key, value in given.items():
                setattr(item.properties, key, value)
        clear()
        yield from click(files.x + 50, files.y + files.height - 50)
        state().active_name = ""  # which only Posewright's operator sets
        mouse.tap("J")
        yield
        seen["double click"].append([root(), state().active_name])
    clear()
    side = region_of(area, "TOOL_PROPS")
    yield from click(side.x + 60, side.y + side.height - 555)
    seen["apply button"] = root()
    mouse.move(files.x + 50, files.y + files.height - 50)
    yield
    mouse.tap("RIGHTMOUSE")
    yield from photograph("menu")
    mouse.tap("ESC")
    yield

    catalogs = module("bridge.poses.library").catalog_paths(
        Path(bpy.context.preferences.filepaths.asset_libraries["Studio"].path)
    )
    area.spaces.active.params.catalog_id = next(iter(catalogs))
    with bpy.context.temp_override(window=window(), area=area, region=files):
        bpy.ops.posewright.pose_copy()
        bpy.ops.posewright.pose_paste()
    yield from photograph("pasted")
    yield from click(files.x + 270, files.y + files.height - 50)
    with bpy.context.temp_override(window=window(), area=area, region=files):
        seen["refreshed"] = bpy.context.asset.name
    seen["pasted"] = [
        pose.catalog for pose in api.list_poses("Studio") if pose.name == "Brute Pose"
    ]


def steps():
    mouse.tap("ESC")
    drawn = set()
    expected = {cls.__name__ for cls in open_panels(drawn) if ".poses" in cls.__module__}
    time_filter = area_of("TIMELINE")
    time_filter.ui_type = "DOPESHEET"
    time_filter.spaces.active.show_region_ui = True
    with tempfile.TemporaryDirectory() as folder:
        build(folder)
        seen["workbench"] = workbench_colours()
        yield
        yield
        region_of(time_filter, "UI").active_panel_category = "Posewright"
        for part in (sidebar_steps, shelf_steps, browser_steps):
            yield from part()
    return seen | {"undrawn": sorted(expected - drawn)}


drive(steps(), 0.45)
