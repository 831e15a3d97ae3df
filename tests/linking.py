"""Bring a character in from its file, appended or linked."""

import bpy


def load(file, link=False):
    with bpy.data.libraries.load(str(file), link=link) as (_, taken):
        taken.collections = ["Character"]
    bpy.context.scene.collection.children.link(taken.collections[0])
    return taken.collections[0]


def override(linked):
    where = bpy.context.scene, bpy.context.view_layer
    return linked.override_hierarchy_create(*where, do_fully_editable=True)


def reopen(folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
