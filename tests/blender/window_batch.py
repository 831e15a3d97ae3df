"""Run a batch from the sidebar, stop one with Esc, and undo. See window_driver.py."""

import sys
import tempfile
import threading
from pathlib import Path

import bpy

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of


def results():
    return sum(" on " in action.name for action in bpy.data.actions)


def steps(folder):
    area, state, found = area_of("VIEW_3D"), module("operators.batch").state, {}
    sidebar = region_of(area, "UI")
    mouse.tap("ESC")
    for cls in open_panels(set()):
        if not cls.__name__.endswith(("_retarget", "_batch")):
            cls.bl_options = {"DEFAULT_CLOSED"}  # to make room
        bpy.utils.unregister_class(cls)
        bpy.utils.register_class(cls)
    figures = module("services.demo.figure")
    bpy.data.batch_remove(bpy.data.objects)
    module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    walk = module("services.demo.walk").make_walk(figures.make_figure(figures.ACTOR))
    text = module("core.formats.bvh").dumps(walk)
    for name, contents in {"a": text, "b": text, "bad": "HIERARCHY"}.items():
        (folder / f"{name}.bvh").write_text(contents)
    bpy.context.window_manager.posewright_batch.folder = str(folder)
    area.spaces.active.show_region_ui = True
    yield
    sidebar.active_panel_category = "Posewright"
    # A key, since an operator that a script starts makes no undo step.
    keymap = bpy.context.window_manager.keyconfigs.addon.keymaps.new("Window")
    keymap.keymap_items.new("posewright.batch", "F7", "PRESS")
    bpy.ops.ed.undo_push()
    mouse.move(area.x + 300, area.y + 300)
    yield
    mouse.tap("F7")
    while not state.last:
        yield
    found["whole"] = [results(), len(state.last.errors)]
    yield from photograph("batch-done")
    for name, keys in (("undone", {}), ("redone", {"shift": True}), ("undone again", {})):
        mouse.tap("Z", ctrl=True, **keys)
        yield
        found[name] = results()

    for number in range(500):
        (folder / f"c{number}.bvh").write_text(text)
    mouse.tap("F7")
    while not (state.running and state.running.run.finished > 3):
        yield
    found["threads"] = threading.active_count()
    yield from photograph("batch-running")
    mouse.tap("SPACE")
    while not (screen := bpy.context.window_manager.windows[0].screen).is_animation_playing:
        yield
    mouse.tap("ESC")
    while screen.is_animation_playing and state.running:
        yield
    found["outlives playback"] = state.running is not None
    mouse.tap("ESC")
    while state.running:
        yield
    found["stopped"] = 2 < results() < 500

    mouse.tap("F7")
    while not state.running:
        yield
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.posewright")
    yield
    yield
    return found | {"disabled": state.running is None}


def in_a_folder():
    with tempfile.TemporaryDirectory() as name:
        return (yield from steps(Path(name)))


drive(in_a_folder(), pause=0.4)
