"""Print as JSON what ufbx, the FBX reader of Godot and others, finds in a file.

python read_fbx.py FILE SECONDS...

It is a process of its own, since ufbx's bindings can crash as they free a scene.
"""

import json
import os
import sys

import ufbx

scene = ufbx.load_file(sys.argv[1], strict=True)
kept = [list(scene.nodes)]  # the bindings go on using a wrapper that has been freed
nodes = [node for node in kept[0] if not node.is_root]


def parts(transform):
    kept.append(transform)
    return [list(each) for each in (transform.translation, transform.rotation, transform.scale)]


def take(stack):
    times, anim = list(map(float, sys.argv[2:])), stack.anim
    curves = [each for layer in stack.layers for each in layer.anim_props]
    kept.extend(
        (stack, anim, curves, list(stack.layers), [(c.element, c.anim_value) for c in curves])
    )
    return {
        "name": stack.name,
        "span": [stack.time_begin, stack.time_end],
        "keyed": [[each.element.name, each.prop_name] for each in curves],
        "notes": {each.name: each.value_str for each in stack.props.props},
        "local": [[parts(ufbx.evaluate_transform(anim, n, time)) for n in nodes] for time in times],
        "custom": {
            each.prop_name: [ufbx.evaluate_anim_value_real(each.anim_value, t) for t in times]
            for each in curves
            if not each.prop_name.startswith("Lcl")
        },
    }


found = {
    "names": [node.name for node in nodes],
    "parents": [None if node.parent.is_root else node.parent.name for node in nodes],
    "bones": [node.name for node in nodes if node.attrib_type == ufbx.ElementType.BONE],
    "default": [parts(node.local_transform) for node in nodes],
    "up": int(scene.settings.axes.up),
    "metres": scene.settings.unit_meters,
    "fps": scene.settings.frames_per_second,
    "meshes": len(scene.meshes),
    "warnings": [each.description for each in scene.metadata.warnings],
    "takes": [take(stack) for stack in scene.anim_stacks],
}
print(json.dumps(found), flush=True)
os._exit(0)
