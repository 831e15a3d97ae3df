"""Names under thumbnails, and the tree of catalogs."""

import pytest

from posewright.core.poses.browsing import catalog_tree, wrapped


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("Hold Cup Tight", ["Hold Cup", "Tight"]),
        ("Hold Can Light", ["Hold Can", "Light"]),
        ("hand_fist_L.001", ["hand_", "fist_L.", "001"]),
        ("ThumbsUpLeft", ["ThumbsUp", "Left"]),
        ("手を大きく振って別れを告げる", ["手を大きく振って", "別れを告げる"]),
    ],
)
def test_a_name_is_wrapped_whole(name, lines):
    assert wrapped(name, lambda text: len(text) <= 8) == lines


def test_a_catalog_counts_its_children_and_comes_just_before_them():
    tree = catalog_tree(["Hands/Left", "Hands Off", "", "Hands/Left", "body", "Hands"])
    assert [(each.path, each.count, each.has_children) for each in tree] == [
        ("body", 1, False),
        ("Hands", 3, True),
        ("Hands/Left", 2, False),
        ("Hands Off", 1, False),
    ]
