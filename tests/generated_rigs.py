"""Put the kinds of control rig that generators make on a demo figure, whose bones still deform.

Each maker returns the names of the bones that an animator may key.
"""

import math

import bpy
from control_rigs import LOCAL, constrain
from mathutils import Vector

LEG, ARM = ("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand")
SPINE = ("spine1", "spine2", "spine3", "spine4")
UP, AHEAD = Vector((0, 0, 0.08)), Vector((0, -0.1, 0))


class Workshop:
    """Collects bones, and then makes them all in one visit to Edit Mode."""

    def __init__(self, rig):
        self.rig, self.controls, self.hidden, self.rows = rig, set(), set(), {}
        self.parents = {b.name: b.parent and b.parent.name for b in rig.data.bones}
        self.ends = {b.name: (b.head_local.copy(), b.tail_local.copy()) for b in rig.data.bones}
        self.body = dict(self.parents)

    def add(self, name, like, parent, control=False):
        """`like` is a bone to copy, or a head and a tail."""
        self.ends[name] = self.ends[like] if isinstance(like, str) else like
        self.rows[name], self.parents[name] = like, parent
        (self.controls if control else self.hidden).add(name)
        return name

    def point(self, name, at, parent, control=False):
        return self.add(name, (at, at + UP), parent, control)

    def build(self, widgets=True, deform=()):
        bpy.context.view_layer.objects.active = self.rig
        bpy.ops.object.mode_set(mode="EDIT")
        bones = self.rig.data.edit_bones
        for name, like in self.rows.items():
            bone = bones.new(name)
            (bone.head, bone.tail), bone.use_deform = self.ends[name], name in deform
            bone.roll = bones[like].roll if isinstance(like, str) else 0.0
        for name, parent in self.parents.items():
            bones[name].head, bones[name].tail = self.ends[name]
            bones[name].parent = bones[parent] if parent else None
        bpy.ops.object.mode_set(mode="OBJECT")
        if widgets:
            workings, widget = (
                self.rig.data.collections.new("Workings"),
                bpy.data.objects.new("W", None),
            )
            workings.is_visible = False
            for name in self.hidden:
                workings.assign(self.rig.data.bones[name])
            for name in self.controls:
                self.rig.pose.bones[name].custom_shape = widget

    def copy(self, bone, target, kind="COPY_TRANSFORMS", **values):
        return constrain(self.rig, bone, kind, target, **values)

    def ride(self, bone, *targets):
        constraint = self.rig.pose.bones[bone].constraints.new("ARMATURE")
        for name in targets:
            each = constraint.targets.new()
            each.target, each.subtarget = self.rig, name
        return constraint

    def child_of(self, bone, target):
        inverse = self.rig.data.bones[target].matrix_local.inverted()
        self.copy(bone, target, "CHILD_OF", inverse_matrix=inverse)

    def turn(self, bone, target, gain=1.0):
        """A Transformation that adds a share of the target's own rotation."""
        values = {"map_from": "ROTATION", "map_to": "ROTATION", "use_motion_extrapolate": True}
        values |= {"from_rotation_mode": "XYZ", "to_euler_order": "ZYX" if gain < 0 else "XYZ"}
        for end, size in (("from", math.pi), ("to", math.pi * gain)):
            for axis in "xyz":
                values |= {f"{end}_min_{axis}_rot": -size, f"{end}_max_{axis}_rot": size}
        self.copy(bone, target, "TRANSFORM", mix_mode_rot="AFTER", **values, **LOCAL)

    def reach(self, upper, lower, target, pole):
        bones = self.rig.data.bones
        out = bones[upper].matrix_local.inverted() @ bones[pole].head_local
        values = {"pole_target": self.rig, "pole_subtarget": pole}
        self.copy(lower, target, "IK", chain_count=2, pole_angle=math.atan2(out.z, out.x), **values)

    def switch(self, owner, path, holder, name, value, expression="x"):
        self.rig.pose.bones[holder][name] = value
        driver = owner.driver_add(path).driver
        variable, driver.expression = driver.variables.new(), expression
        variable.name, variable.targets[0].id = "x", self.rig
        variable.targets[0].data_path = f'pose.bones["{holder}"]["{name}"]'

    def limbs(self):
        """Yield each limb's three bones, and where its pole goes."""
        for parts, out in ((LEG, 6), (ARM, -6)):
            for side in "LR":
                bones = [f"{part}.{side}" for part in parts]
                yield *bones, self.ends[bones[1]][0] + out * AHEAD

    def next_of(self, name):
        """The child that goes on from a bone's tail."""
        children = (child for child, parent in self.body.items() if parent == name)
        tail = self.ends[name][1]
        return next((c for c in children if (self.ends[c][0] - tail).length < 1e-4), None)


def second_legs(rig):
    """The skinned legs take the rotations of another pair by Transformation constraints."""
    shop = Workshop(rig)
    legs = [f"{part}.{side}" for side in "LR" for part in (*LEG, "toe")]
    for name in legs:
        parent = shop.body[name]
        shop.add(f"first_{name}", name, f"first_{parent}" if parent in legs else parent, True)
    shop.build(widgets=False, deform=shop.controls)
    for name in legs:
        shop.turn(name, f"first_{name}")
    return shop.controls | shop.body.keys() - {*legs}


def helper_parents(rig):
    """Unparented helpers ride on a plain skeleton, and the deform bones stretch between them."""
    shop = Workshop(rig)
    for name, parent in shop.body.items():
        shop.add(f"main_{name}", name, parent and f"main_{parent}", True)
        shop.add(f"handle_{name}", name, shop.add(f"rider_{name}", name, None))
        if not (shop.next_of(name) and parent and shop.next_of(parent) == name):
            shop.parents[name] = f"handle_{name}"
    shop.build(widgets=False)
    for name in shop.body:
        shop.ride(f"rider_{name}", f"main_{name}")
        if child := shop.next_of(name):
            shop.copy(name, f"handle_{child}", "STRETCH_TO")
    return shop.controls


def stretch_chains(rig):
    """Split limbs that stretch between tweaks, a hinged head, and switches that start all wrong."""
    shop, halves = Workshop(rig), {}
    middle = shop.ends["hips"][1]
    shop.point("master", Vector(), None, True)
    shop.point("body", middle, "master", True)
    shop.add("sway", (middle, shop.ends["hips"][0]), "body", True)
    names = [name for name in shop.body if name != "root"]
    for name in names:
        parent = shop.body[name]
        shop.add(f"org_{name}", name, "sway" if name == "hips" else f"org_{parent}")
        holder = {"spine1": "body", "head": "hinge"}.get(name, f"org_{parent}")
        if name != "hips":
            shop.add(f"fk_{name}", name, holder, True)
        for end, at in zip(("start", "end"), shop.ends[name], strict=True):
            shop.point(f"{end}_{name}", at, shop.point(f"on_{end}_{name}", at, None), True)
        shop.parents[name] = f"start_{name}"
    shop.add("hinge", "head", None)
    shop.point("chest", shop.ends["spine4"][1], "body", True)
    for name in SPINE:
        shop.add(f"ik_{name}", name, "body" if name == "spine1" else f"ik_{shop.body[name]}")
    for upper, lower, end, pole in shop.limbs():
        shop.add(f"ik_{lower}", lower, shop.add(f"ik_{upper}", upper, f"org_{shop.body[upper]}"))
        shop.point(f"goal_{end}", shop.ends[end][0], "master", True)
        shop.add(f"ik_{end}", end, f"goal_{end}")
        shop.point(f"pole_{end}", pole, "master", True)
        shop.parents |= {f"fk_{lower}": f"fk_{upper}", f"fk_{end}": f"fk_{lower}"}
        for name in (upper, lower):
            head, tail = shop.ends[name]
            halves[name] = shop.add(f"half_{name}", ((head + tail) / 2, tail), name)
            shop.point(f"mid_{name}", (head + tail) / 2, f"org_{name}", True)
            shop.ends[name] = head, (head + tail) / 2
        shop.parents[lower] = halves[upper]
    shop.parents["root"] = "master"
    shop.build(deform=halves.values())

    for name in names:
        if name != "hips":
            shop.copy(f"org_{name}", f"fk_{name}")
        for end in ("start", "end"):
            shop.ride(f"on_{end}_{name}", f"org_{name}")
        if name in halves:
            shop.copy(name, f"mid_{name}", "STRETCH_TO")
        shop.copy(halves.get(name, name), f"end_{name}", "STRETCH_TO")
    for number, each in enumerate(shop.ride("hinge", "org_neck", "master").targets):
        shop.switch(each, "weight", "master", "hinge", 1.0, f"1-abs(x-{number})")
    shop.copy("hinge", "org_neck", "COPY_LOCATION", head_tail=1.0)
    for name in SPINE:
        shop.copy(f"ik_{name}", "chest", "DAMPED_TRACK")
        shop.switch(shop.copy(f"fk_{name}", f"ik_{name}"), "influence", "master", "spine", 1.0)
    for *bones, _ in shop.limbs():
        upper, lower, end = bones
        shop.reach(f"ik_{upper}", f"ik_{lower}", f"ik_{end}", f"pole_{end}")
        for name in bones:
            blend = shop.copy(f"org_{name}", f"ik_{name}")
            shop.switch(blend, "influence", "master", end, float(end.startswith("hand")))
        for name in (upper, lower):
            owner = rig.pose.bones[f"ik_{name}"]
            shop.switch(owner, "ik_stretch", "master", f"give_{end}", 1.0, "x / 20 if x > 0 else 0")
    return shop.controls


def _switched_limbs(shop, prefix, pelvis):
    """Add IK and FK chains, with a foot that rolls on pivots. Returns what then constrains them."""
    for upper, lower, end, pole in shop.limbs():
        above = pelvis if end.startswith("foot") else f"c_{shop.body[upper]}"
        for kind in ("c", "ik"):
            shop.add(f"{kind}_{upper}", upper, above, kind == "c")
            shop.add(f"{kind}_{lower}", lower, f"{kind}_{upper}", kind == "c")
        shop.add(f"c_{end}", end, f"c_{lower}", True)
        head, tail = shop.ends[end]
        shop.add(f"goal_{end}", (head, head + AHEAD), None, True)
        shop.add(f"ik_{end}", end, f"goal_{end}")
        shop.point(f"roll_{end}", head - AHEAD, f"goal_{end}", True)
        shop.point(f"heel_{end}", head - UP, f"goal_{end}")
        shop.point(f"ball_{end}", tail, f"heel_{end}", True)
        shop.point(f"target_{end}", head, f"ball_{end}")
        shop.point(f"pole_{end}", pole, None, True)

    def constrain_them():
        for *bones, _ in shop.limbs():
            upper, lower, end = bones
            shop.reach(f"ik_{upper}", f"ik_{lower}", f"target_{end}", f"pole_{end}")
            shop.child_of(f"goal_{end}", "c_root")
            shop.child_of(f"pole_{end}", f"goal_{end}")
            shop.copy(f"heel_{end}", f"roll_{end}", "TRANSFORM", map_to="ROTATION", **LOCAL)
            shop.copy(f"ik_{end}", f"ik_{lower}", "COPY_LOCATION", head_tail=1.0)
            shop.copy(f"ik_{end}", f"ball_{end}", "DAMPED_TRACK")
            for name in bones:
                shop.copy(prefix + name, f"ik_{name}")
                blend = shop.copy(prefix + name, f"c_{name}")
                shop.switch(blend, "influence", f"goal_{end}", "blend", 0.0)

    return constrain_them


def _trunk_controls(shop, prefix):
    """Add a control for each bone outside the limbs, and one that swings the pelvis."""
    limbs = {name for *bones, _ in shop.limbs() for name in bones}
    others = [name for name in shop.body if name not in limbs]
    for name in others:
        parent = shop.body[name]
        shop.add(f"c_{name}", name, parent and (prefix if parent in limbs else "c_") + parent, True)
    shop.add("c_sway", shop.ends["hips"][::-1], "c_hips", True)
    return others


def reverse_feet(rig):
    """The deform bones keep their hierarchy, and copy IK or FK chains by a switch."""
    shop = Workshop(rig)
    others = _trunk_controls(shop, "")
    shop.add("under_sway", "hips", "c_sway")
    constrain_limbs = _switched_limbs(shop, "", "c_sway")
    shop.build()
    constrain_limbs()
    for name in others:
        shop.copy(name, "under_sway" if name == "hips" else f"c_{name}")
    return shop.controls


def loose_deform_bones(rig):
    """No deform bone hangs from another. Each is a control's child, or stretches from the root."""
    shop = Workshop(rig)
    others = _trunk_controls(shop, "org_")
    constrain_limbs = _switched_limbs(shop, "org_", "c_sway")
    shop.parents |= {name: "c_sway" if name == "hips" else f"c_{name}" for name in others}
    for upper, lower, end, _ in shop.limbs():
        shop.add(f"org_{upper}", upper, shop.parents[f"c_{upper}"])
        shop.add(f"org_{end}", end, shop.add(f"org_{lower}", lower, f"org_{upper}"))
        shop.point(f"pin_{lower}", shop.ends[lower][0], f"org_{lower}", True)
        shop.parents |= {upper: "c_root", lower: "c_root", end: f"org_{end}"}
    shop.build()
    constrain_limbs()
    for upper, lower, end, _ in shop.limbs():
        for name, *ends in ((upper, f"org_{upper}", f"pin_{lower}"), (lower, f"pin_{lower}", end)):
            shop.copy(name, f"org_{name}", "COPY_ROTATION")
            shop.copy(name, ends[0], "COPY_LOCATION")
            shop.copy(name, ends[1], "STRETCH_TO")
    return shop.controls


def shadowed_legs(rig):
    """Skinned legs that copy IK legs through relays, under bones that cancel a parent's turn."""
    shop, relayed, cancelled = Workshop(rig), {}, {}
    for side in "LR":
        thigh, shin, foot, toe = (f"{part}.{side}" for part in (*LEG, "toe"))
        above = shop.point(f"cancel_{thigh}", shop.ends[thigh][0], "hips")
        shop.parents[thigh], cancelled[above] = above, "hips"
        for name in (thigh, shin, foot):
            head, tail = shop.ends[name]
            first = shop.add(f"first_{name}", (head, tail), above, True)  # with another roll
            shop.add(f"dummy_{name}", name, first)
            relayed[name], above = shop.add(f"shadow_{name}", name, above), first
        shop.point(f"goal_{foot}", shop.ends[foot][0], "root", True)
        shop.point(f"goal_{toe}", shop.ends[foot][1], f"goal_{foot}", True)
        clavicle, arm = f"clavicle.{side}", f"upper_arm.{side}"
        shop.parents[clavicle] = shop.point(f"shrug.{side}", shop.ends[clavicle][0], "spine4", True)
        shop.parents[arm] = shop.point(f"cancel_{arm}", shop.ends[arm][0], clavicle)
        cancelled[f"cancel_{arm}"] = f"shrug.{side}"
    shop.build(widgets=False, deform={*shop.controls, *cancelled})
    for name, shadow in relayed.items():
        shop.copy(shadow, f"dummy_{name}", owner_space="POSE", target_space="POSE")
        shop.turn(name, shadow)
    for name, target in cancelled.items():
        shop.turn(name, target, -1.0)
    for side in "LR":
        shop.copy(f"first_shin.{side}", f"goal_foot.{side}", "IK", chain_count=2)
        shop.copy(f"first_foot.{side}", f"goal_toe.{side}", "IK", chain_count=1)
    return shop.controls | shop.body.keys() - relayed.keys()


KINDS = {
    make.__name__: make
    for make in (
        second_legs,
        helper_parents,
        stretch_chains,
        reverse_feet,
        loose_deform_bones,
        shadowed_legs,
    )
}
