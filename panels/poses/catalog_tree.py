"""The Poses tab's tree of catalogs."""

from functools import lru_cache
from typing import Any

from ...core.poses.browsing import Branch, catalog_tree
from ...operators.poses import gallery, poses_tab
from ...operators.poses.gallery import UNASSIGNED, Gallery
from ...properties.poses import LOCAL


@lru_cache(maxsize=1)
def _tree(library: Gallery, _version: int) -> tuple[list[Branch], int]:
    """Return a library's catalogs, and the number of its poses that are in none."""
    paths = [pose.catalog for pose in library.poses]
    return catalog_tree(paths), paths.count("")


def draw_catalogs(layout: Any) -> None:
    state = poses_tab.state()
    library = gallery.gallery_of(state.library or LOCAL)
    branches, unassigned = _tree(library, library.version)
    if not (branches or state.catalog):
        return
    header, body = layout.panel("posewright_catalogs")
    title = {"": "All Catalogs", UNASSIGNED: "Unassigned"}.get(state.catalog, state.catalog)
    header.label(text=title, translate=False)
    if body is None:
        return
    column, opened = body.column(align=True), {""}
    column.scale_y = 0.9
    _draw_branch(column, Branch("", len(library.poses), False), "All")
    for branch in branches:
        if branch.parent in opened:
            _draw_branch(column, branch, branch.name)
            if branch.path in poses_tab.expanded:
                opened.add(branch.path)
    if unassigned:
        _draw_branch(column, Branch(UNASSIGNED, unassigned, False), "Unassigned")


def _draw_branch(layout: Any, branch: Branch, name: str) -> None:
    row = layout.row(align=True)
    row.alignment = "LEFT"
    for _ in range(branch.path.count("/") + (not branch.has_children)):
        row.label(text="", icon="BLANK1")
    if branch.has_children:
        icon = "DOWNARROW_HLT" if branch.path in poses_tab.expanded else "RIGHTARROW"
        row.operator("posewright.poses_expand", text="", icon=icon, emboss=False).path = branch.path
    chosen = branch.path == poses_tab.state().catalog
    text = f"{name} ({branch.count})"
    row.operator(
        "posewright.poses_catalog", text=text, emboss=chosen, depress=chosen, translate=False
    ).path = branch.path
