"""Load a clip, and see its chains highlighted. See window_driver.py."""

import sys
from pathlib import Path

import bpy

sys.path.append(str(Path(__file__).parent))
from window_driver import (
    area_of,
    drive,
    module,
    mouse,
    open_panels,
    photograph,
    region_of,
    result,
    window,
)


def steps():
    area, found = area_of("VIEW_3D"), {}
    mouse.tap("ESC")
    open_panels(set())
    bpy.data.batch_remove(bpy.data.objects)
    figures = module("services.demo.figure")
    walk = module("services.demo.walk").make_walk(figures.make_figure(figures.ACTOR))
    (path := Path(result).with_name("walk.bvh")).write_text(module("core.formats.bvh").dumps(walk))
    character = module("services.demo.character")
    name = character.build_character(figures.make_figure(figures.CAST[1])).name
    area.spaces.active.show_region_ui = True
    bpy.ops.ed.undo_push()
    yield
    region_of(area, "UI").active_panel_category = "Posewright"

    def press(operator, **options):
        with bpy.context.temp_override(window=window(), area=area):
            return operator("INVOKE_DEFAULT", True, **options)

    found["armatures"] = []
    press(bpy.ops.posewright.load_clip, filepath=str(path))
    for operator in (bpy.ops.ed.undo, bpy.ops.ed.redo):
        with bpy.context.temp_override(window=window()):
            operator()
        yield
        found["armatures"].append(len(bpy.data.armatures))

    overlay, drawn = module("panels.chain_overlay"), []
    draw = overlay.draw_lines

    def draw_and_note(lines, matrix):
        drawn.append(lines := list(lines))
        draw(iter(lines), matrix)

    def highlighted_rigs(picture):
        yield
        drawn.clear()
        yield from photograph(picture)
        return len(drawn[-1]) // 3 if drawn else 0  # each has an outline, a line and joints

    overlay.draw_lines, stack = draw_and_note, bpy.data.objects[name].posewright
    press(bpy.ops.posewright.chain_select, index=stack.chains.find("leg.L"))
    found["highlighted"] = [(yield from highlighted_rigs("both"))]
    press(bpy.ops.posewright.source_show)
    found["highlighted"].append((yield from highlighted_rigs("source hidden")))
    region_of(area, "UI").active_panel_category = "View"
    found["highlighted"].append((yield from highlighted_rigs("other tab")))
    found["asks again"] = press(bpy.ops.posewright.load_clip) == {"RUNNING_MODAL"}
    return found


drive(steps(), pause=0.3)
