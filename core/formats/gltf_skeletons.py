"""Find the skeletons in a glTF that animates nodes and has no skin to mark them as joints."""

from typing import Any

from . import vrm

_MOVES = ("translation", "rotation", "scale")
_FEWEST_JOINTS = 3  # fewer nodes are a prop, or an expression of a VRM Animation
_WHOLE_BODY = 10  # nodes; a leg has fewer, so a node with legs on it is never taken for a group
_SAME = 1e-4


def missing_skins(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a skin for each tree of nodes that is animated, or none if the file has skins.

    The nodes must form trees, as `gltf.check_limits` makes sure.
    """
    if document.get("skins"):
        return []
    nodes = document.get("nodes") or []
    targets = [c["target"] for each in document.get("animations") or () for c in each["channels"]]
    wanted = {each.get("node") for each in targets if each["path"] in _MOVES}
    wanted |= set(vrm.human_nodes(document).values())
    children = [node.get("children") or [] for node in nodes]

    def tree(top: int) -> list[int]:
        found = [top]
        for each in found:
            found.extend(children[each])
        return found

    skins, tops = [], sorted(set(range(len(nodes))).difference(*children))
    for top in tops:
        joints = tree(top)
        if len(joints) < _FEWEST_JOINTS or wanted.isdisjoint(joints):
            continue
        sizes = [len(tree(child)) for child in children[top]]
        groups = max(sizes) >= _WHOLE_BODY and all(n == 1 or n >= _WHOLE_BODY for n in sizes)
        if groups and top not in wanted and (_is_at_origin(nodes[top]) or _is_scaled(nodes[top])):
            tops.extend(children[top])
        else:
            # A bone has no scale at rest, so a node that sets the units stays the armature object.
            holds = top not in wanted or sum(size > 1 for size in sizes) == 1
            own = joints[1:] if holds and _is_scaled(nodes[top]) else joints
            skins.append({"joints": [joint for joint in own if "camera" not in nodes[joint]]})
    return [skin for skin in skins if skin["joints"]]


def _is_at_origin(node: dict[str, Any]) -> bool:
    place = node["matrix"][12:15] if "matrix" in node else node.get("translation", ())
    return all(abs(each) < _SAME for each in place)


def _is_scaled(node: dict[str, Any]) -> bool:
    scale = node["matrix"][:3] if "matrix" in node else node.get("scale", (1,))[:1]
    return bool(abs(sum(each**2 for each in scale) - 1) > _SAME)
