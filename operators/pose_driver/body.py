"""The buttons for rigging a whole body: combinations, helper bones, Mirror All and weight bones."""

from typing import Any, cast

from bpy import props
from bpy.types import Context, Event, Object, Operator

from ... import api
from ...bridge.rig import bone_selection
from ...core.errors import counted
from ...core.pose_driver.mirror import side_of
from ...services.pose_driver import combinations, store, targets
from ...services.poses.rigs import flipper_of
from ...services.selection import character
from . import drivers_tab
from .base import DriverOperator


def _names(which: str, of_targets: bool) -> Any:
    """Declare the name of a combination's driver or target, chosen from a list."""

    def search(self: Any, context: Context, _text: str) -> list[str]:
        items = drivers_tab.active(context)[0].drivers
        if not of_targets:
            return [each.name for each in items if not each.parents]
        item = items.get(getattr(self, f"{which}_driver"))
        return [each.name for each in item.targets] if item else []

    label = "Target" if of_targets else f"{which.title()} Driver"
    return props.StringProperty(
        name=label, search=search, search_options=set(), options={"SKIP_SAVE"}
    )


class POSEWRIGHT_OT_combination_add(DriverOperator):
    bl_idname = "posewright.combination_add"
    bl_label = "Add Combination"
    bl_description = (
        "Add a target that comes in only when targets of two drivers both do, such as a raised "
        "arm with a bent elbow"
    )
    needs = "driver"

    first_driver: _names("first", False)
    first_target: _names("first", True)
    second_driver: _names("second", False)
    second_target: _names("second", True)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        self._suggest(context)
        return context.window_manager.invoke_props_dialog(self)

    def _suggest(self, context: Context) -> None:
        """Fill in the targets that are most on, unless some were given."""
        if not (self.first_driver or self.second_driver):
            found = combinations.strongest_targets(cast(Object, character(context)))
            for which, (driver, target) in zip(("first", "second"), found, strict=False):
                setattr(self, f"{which}_driver", driver)
                setattr(self, f"{which}_target", target)

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        self._suggest(context)
        drivers = {each.name: each for each in api.pose_drivers(rig)}
        if self.first_driver not in drivers or self.second_driver not in drivers:
            raise api.PosewrightError(
                "A combination needs two pose drivers. Pick both, or add one."
            )
        first = drivers[self.first_driver], self.first_target
        api.add_pose_combination([first, (drivers[self.second_driver], self.second_target)])


class POSEWRIGHT_OT_helper_bone_add(DriverOperator):
    bl_idname = "posewright.helper_bone_add"
    bl_label = "Add Helper Bone"
    bl_description = "Add a deforming bone at the source's joint, which this driver's targets move"
    needs = "driver"

    follow: props.FloatProperty(
        name="Follow",
        description="How much of the source's turn the helper makes at each target",
        default=0.5,
        min=-1,
        max=1,
        subtype="FACTOR",
    )

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        name = api.add_helper_bone(driver, follow=self.follow)
        bone_selection.select_bones(rig, rig.pose.bones.keys(), False)
        bone_selection.select_bones(rig, [name], True)
        rig.data.bones.active = rig.data.bones[name]
        self.report({"INFO"}, f"Added '{name}'. Paint its weights next")


def _tell_mirrored(operator: Operator, done: str, made: list[api.PoseDriver]) -> None:
    warning = next((text for each in made for text in each.warnings), "")
    operator.report({"WARNING" if warning else "INFO"}, f"{done}. {warning}".strip())


class POSEWRIGHT_OT_driver_mirror(DriverOperator):
    bl_idname = "posewright.driver_mirror"
    bl_label = "Mirror"
    bl_description = "Make or replace the other side's driver, with its poses and shape keys"
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        made = api.mirror_pose_driver(driver)
        _tell_mirrored(self, f"Mirrored to '{made.name}'", [made])


class POSEWRIGHT_OT_drivers_remove_lost(DriverOperator):
    bl_idname = "posewright.drivers_remove_lost"
    bl_label = "Remove Lost Outputs"
    bl_description = "Have no target drive the shape keys and meshes that have been deleted"
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        self.report({"INFO"}, f"Removed {counted(targets.remove_lost_keys(rig), 'output')}")


class POSEWRIGHT_OT_drivers_mirror_all(DriverOperator):
    bl_idname = "posewright.drivers_mirror_all"
    bl_label = "Mirror All"
    bl_description = (
        "Mirror every driver and combination that is on the side of the active one, in place of "
        "the other side's"
    )
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        if not (side := side_of(store.definition(driver), flipper_of(rig).mirror)):
            raise api.PosewrightError(
                f"'{driver.name}' is on neither side. Select a driver of the side to mirror from."
            )
        made = api.mirror_pose_drivers(rig, side)
        way = "left to right" if side == "L" else "right to left"
        _tell_mirrored(self, f"Mirrored {counted(len(made), 'driver')} from {way}", made)


class POSEWRIGHT_OT_drivers_weight_bones(DriverOperator):
    bl_idname = "posewright.drivers_weight_bones"
    bl_label = "Fast Playback"
    bl_description = (
        "Move driven bones through a hidden, non-deforming bone for each driver. A body with many "
        "driven bones then plays about twice as fast"
    )
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        api.set_fast_playback(rig, not drivers_tab.active(context)[0].use_weight_bones)


CLASSES = (
    POSEWRIGHT_OT_combination_add,
    POSEWRIGHT_OT_helper_bone_add,
    POSEWRIGHT_OT_driver_mirror,
    POSEWRIGHT_OT_drivers_mirror_all,
    POSEWRIGHT_OT_drivers_remove_lost,
    POSEWRIGHT_OT_drivers_weight_bones,
)
