"""Posewright's Python interface. The names in `__all__` are public and stay working.

Call `posewright.register()` first, unless the extension is enabled. Bad input raises
PosewrightError and changes nothing in the open file, except in the functions that replace it.
Angles are radians.
"""

from ..core.analysis.contacts import Contact
from ..core.errors import PosewrightError
from ..core.matching.course import ClipRange
from ..core.matching.library import ClipLabel
from ..core.skin.touches import Touch
from ..core.steps.context import Landing
from ..services.batch.report import BatchClip, BatchReport
from ..services.correctives.generate import GenerateReport
from ..services.export.clips import ExportReport
from ..services.follow.lifecycle import FollowStatus
from ..services.marks.stored import Mark
from ..services.pose_driver.pose_space import CorrectiveReport
from ..services.pose_driver.store import PoseDriver
from ..services.poses.apply import PoseReport
from ..services.poses.storage import PoseAsset
from ..services.stack.report import Report
from ..services.stack.scene_inputs import Pin
from .batches import batch
from .clips import load_clip
from .correctives import (
    approve_correctives,
    carry_correctives,
    make_posed_copy,
    sculpt_pose_target,
    set_corrective_from_copy,
    solve_correctives,
)
from .demos import demo
from .driver_body import add_helper_bone, mirror_pose_drivers, set_fast_playback
from .driver_targets import (
    add_corrective_shape_key,
    add_pose_combination,
    add_pose_target,
    add_pose_targets,
    auto_scale_pose_targets,
    edit_pose_target,
    go_to_pose_target,
    remove_pose_target,
    solo_pose_target,
    update_pose_target,
)
from .drivers import (
    add_pose_driver,
    bake_pose_drivers,
    check_pose_drivers,
    edit_pose_driver,
    export_pose_drivers,
    import_pose_drivers,
    mirror_pose_driver,
    pose_driver_weights,
    pose_drivers,
    remove_pose_driver,
)
from .exports import export, export_file, import_character
from .files import inspect_file, retarget_file, warp_file
from .followers import bake_follow, follow, follow_status, stop_following
from .generated_correctives import generate_correctives
from .keys import ReduceReport, reduce_file, reduce_keys
from .maps import inspect, load_map, save_map
from .motion import add_layer, apply_stack, remove_stack, retarget, update_stack, warp
from .moves import move, move_file
from .pose_assets import (
    assign_pose,
    convert_pose_markers,
    copy_pose,
    create_pose,
    create_poses,
    create_snippet,
    delete_pose,
    edit_poses,
    list_poses,
    load_preview,
    refresh_preview,
    rename_pose,
    update_pose,
)
from .pose_links import link_pose_target
from .poses import apply_pose, flip_pose, insert_snippet, select_pose_bones
from .sequences import SequenceClip, sequence, sequence_file

__all__ = [
    "BatchClip",
    "BatchReport",
    "ClipLabel",
    "ClipRange",
    "Contact",
    "CorrectiveReport",
    "ExportReport",
    "FollowStatus",
    "GenerateReport",
    "Landing",
    "Mark",
    "Pin",
    "PoseAsset",
    "PoseDriver",
    "PoseReport",
    "PosewrightError",
    "ReduceReport",
    "Report",
    "SequenceClip",
    "Touch",
    "add_corrective_shape_key",
    "add_helper_bone",
    "add_layer",
    "add_pose_combination",
    "add_pose_driver",
    "add_pose_target",
    "add_pose_targets",
    "apply_pose",
    "apply_stack",
    "approve_correctives",
    "assign_pose",
    "auto_scale_pose_targets",
    "bake_follow",
    "bake_pose_drivers",
    "batch",
    "carry_correctives",
    "check_pose_drivers",
    "convert_pose_markers",
    "copy_pose",
    "create_pose",
    "create_poses",
    "create_snippet",
    "delete_pose",
    "demo",
    "edit_pose_driver",
    "edit_pose_target",
    "edit_poses",
    "export",
    "export_file",
    "export_pose_drivers",
    "flip_pose",
    "follow",
    "follow_status",
    "generate_correctives",
    "go_to_pose_target",
    "import_character",
    "import_pose_drivers",
    "insert_snippet",
    "inspect",
    "inspect_file",
    "link_pose_target",
    "list_poses",
    "load_clip",
    "load_map",
    "load_preview",
    "make_posed_copy",
    "mirror_pose_driver",
    "mirror_pose_drivers",
    "move",
    "move_file",
    "pose_driver_weights",
    "pose_drivers",
    "reduce_file",
    "reduce_keys",
    "refresh_preview",
    "remove_pose_driver",
    "remove_pose_target",
    "remove_stack",
    "rename_pose",
    "retarget",
    "retarget_file",
    "save_map",
    "sculpt_pose_target",
    "select_pose_bones",
    "sequence",
    "sequence_file",
    "set_corrective_from_copy",
    "set_fast_playback",
    "solo_pose_target",
    "solve_correctives",
    "stop_following",
    "update_pose",
    "update_pose_target",
    "update_stack",
    "warp",
    "warp_file",
]
