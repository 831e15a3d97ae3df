"""Import a character, and export to a file and to a folder by the browser. See window_driver.py."""

import sys
from pathlib import Path

import bpy

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, photograph, region_of, result, window

FOLDER = Path(result).parent / "game"


def only_export_open(drawn):
    panels = [c for c in module("registration").CLASSES if issubclass(c, bpy.types.Panel)]
    for cls in reversed(panels):
        bpy.utils.unregister_class(cls)
    for cls in panels:
        if "export" in cls.__name__:
            cls.draw = (lambda f: lambda self, context: f(self, context) or drawn.add(f))(cls.draw)
        cls.bl_options = set() if "export" in cls.__name__ else {"DEFAULT_CLOSED"}
        bpy.utils.register_class(cls)


def through_the_browser(operator, area, picture):
    with bpy.context.temp_override(window=window(), area=area, region=region_of(area, "WINDOW")):
        operator("INVOKE_DEFAULT")
    yield from photograph(picture)
    files = region_of(area_of("FILES"), "WINDOW")
    mouse.move(files.x + files.width / 2, files.y + files.height / 2)
    yield
    mouse.tap("RET")
    yield
    yield


def steps():
    area, found, drawn = area_of("VIEW_3D"), {}, set()
    mouse.tap("ESC")
    bpy.context.preferences.view.filebrowser_display_type = "SCREEN"
    figures, builders = module("services.demo.figure"), module("bridge.scene.builders")
    bpy.data.batch_remove(bpy.data.objects)
    module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    FOLDER.mkdir(exist_ok=True)
    bpy.ops.export_scene.gltf(filepath=str(FOLDER / "hero.glb"))
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes, *bpy.data.armatures])
    actor = figures.make_figure(figures.ACTOR)
    source = builders.build_armature(actor.skeleton)
    builders.key_clip(source, module("services.demo.walk").make_walk(actor), "Walk")
    source.hide_set(True)
    bpy.ops.posewright.import_character(filepath=str(FOLDER / "hero.glb"))
    rig, area.spaces.active.show_region_ui = bpy.context.view_layer.objects.active, True
    rig.pose.bones["forearm.L"].keyframe_insert("rotation_quaternion")
    rig.animation_data.action.name = "Wave"
    module("api").retarget(source, rig)
    only_export_open(drawn)
    yield
    region_of(area, "UI").active_panel_category = "Posewright"
    with bpy.context.temp_override(window=window(), area=area):
        bpy.ops.object.mode_set(mode="POSE")
    yield from photograph("export-panel")

    def state():
        return rig.mode, bpy.context.scene.frame_current, bpy.data.objects.keys(), rig.select_get()

    with bpy.context.temp_override(window=window(), area=area, region=region_of(area, "WINDOW")):
        bpy.ops.view3d.localview()  # which leaves the mesh out of sight
    before, settings = state(), rig.posewright_export
    settings.last_folder = str(FOLDER)
    yield from through_the_browser(bpy.ops.posewright.export, area, "export-file")
    found["one file"] = sorted(path.name for path in FOLDER.glob("*.glb"))
    settings.engine, settings.clips = "UNITY", "CHOSEN"
    bpy.ops.posewright.export_choose(chosen=True)
    yield from photograph("export-chosen")
    yield from through_the_browser(
        bpy.ops.posewright.export_folder, area_of("VIEW_3D"), "export-folder"
    )
    yield from photograph("export-done")
    found["folder"] = sorted(path.name for path in FOLDER.glob("*.fbx"))
    found["skinned"] = b"Vertices" in (FOLDER / "hero@Walk.fbx").read_bytes()
    found["as it was"] = state() == before
    with bpy.context.temp_override(window=window(), area=area_of("VIEW_3D")):
        bpy.ops.object.mode_set(mode="OBJECT")
        bpy.ops.import_scene.gltf("EXEC_DEFAULT", True, filepath=str(FOLDER / "hero.glb"))
    yield from photograph("export-offer")
    found["offered"] = [path.name for path in module("operators.export").last_imported(bpy.context)]
    return found | {"drawn": len(drawn) == 2}


drive(steps())
