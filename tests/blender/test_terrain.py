"""Rays on a ground of many meshes."""

import bpy
import numpy as np
import pytest
from mathutils import Vector
from mathutils.bvhtree import BVHTree
from numpy.testing import assert_allclose

from posewright.bridge.scene import builders, terrain


@pytest.fixture
def built(monkeypatch):
    """Gains an item for each tree that is built."""
    calls = []

    class Counted:
        @staticmethod
        def FromPolygons(*args, **options):
            calls.append(len(args[1]))
            return BVHTree.FromPolygons(*args, **options)

    monkeypatch.setattr(terrain, "BVHTree", Counted)
    return calls


def rocks(count, linked):
    """A collection of them, 3 units apart along X."""
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=2)
    mesh, ground = bpy.context.object.data, bpy.data.collections.new("Rocks")
    bpy.data.objects.remove(bpy.context.object)
    bpy.context.scene.collection.children.link(ground)
    for index in range(count):
        rock = bpy.data.objects.new("Rock", mesh if linked else mesh.copy())
        rock.data.vertices[0].co.z -= 0 if linked else index / 1000
        rock.location.x = 3 * index
        ground.objects.link(rock)
    return ground


def read(ground):
    bpy.context.view_layer.update()
    return terrain.read_terrain(ground, builders.link("Rig", None))


@pytest.mark.parametrize(("linked", "trees"), [(True, 1), (False, 2)])
def test_only_what_a_ray_comes_near_is_built_and_only_once(built, linked, trees):
    ground, points = rocks(40, linked), np.array([[3, 0, 5.0], [60, 0, 5], [4.5, 0, 5], [9, 0, -5]])
    for _ in range(2):
        assert_allclose(read(ground).below(points), [1, 1, np.nan, np.nan], atol=1e-4)
    assert len(built) == trees
    ground.objects[1].location.z = 0.5
    assert read(ground).below(points)[0] == pytest.approx(1.5, abs=1e-4)


def test_turned_stretched_mirrored_and_flattened_copies_are_where_blender_has_them():
    ground, rng = rocks(30, linked=True), np.random.default_rng(0)
    for rock in ground.objects:
        rock.location, rock.rotation_euler = rng.uniform(-3, 3, (2, 3))
        rock.scale = rng.uniform(0.3, 1.5, 3) * rng.choice([-1, 1], 3)
    ground.objects[0].scale.z, ground.objects[0].location.z = 0, -9
    rays, points = read(ground), rng.uniform(-4, 4, (1500, 3))
    vertices, faces = [], []
    for rock in ground.objects:
        order = -1 if rock.matrix_world.is_negative else 1
        faces += [
            [len(vertices) + n for n in face.vertices][::order] for face in rock.data.polygons
        ]
        vertices += [rock.matrix_world @ vertex.co for vertex in rock.data.vertices]
    whole = BVHTree.FromPolygons(vertices, faces)
    down, up = ([whole.ray_cast(p, Vector((0, 0, z))) for p in points] for z in (-1, 1))
    assert_allclose(rays.below(points), [at.z if at else np.nan for at, *_ in down], atol=2e-3)
    over = [at.z if at and normal.z > 0 else np.nan for at, normal, *_ in up]
    assert_allclose(rays.above(points), over, atol=2e-3)
