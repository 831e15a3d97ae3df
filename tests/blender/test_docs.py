"""The manual's examples run, and its links lead somewhere.

Each fenced block is run or loaded by its language, among files and objects with the names that the
manual uses. The lines of a shell block run in order, in one folder.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.cli import main as cli
from posewright.services.demo import land
from posewright.services.demo.character import build_character
from posewright.services.demo.practice import write_practice_files
from posewright.services.demo.walk import make_walk
from support import ACTOR_FIGURE, BRUTE, LANKY, SPROUT

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
CYCLE = make_walk(ACTOR_FIGURE, cycles=1)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# These install things, start a cluster or run benchmarks. A script that they name must exist.
LEFT_OUT = re.compile(r"dask |uv sync$|(uv run --no-sync )?python3? |xvfb-run |(\w+=\S+ )+")
# These need a cluster, or render for a minute.
ONLY_PARSED = re.compile(r"--scheduler |^posewright demo\b")


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", text_of(page))


def blocks(page, language):
    return [text for kind, text in FENCE.findall(text_of(page)) if kind == language]


def examples(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(blocks(page, language), 1)
    ]


def with_corrective(rig):
    """The mesh and shape key that the driver file in formats.md names."""
    body = rig.children[0]
    body.name = "Body"
    for name in ("Basis", "Fix.L"):
        body.shape_key_add(name=name)
    return body, "Fix.L"


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    """The walk is one cycle, as most of the time goes on importing and exporting keys."""
    folder = tmp_path_factory.mktemp("manual")
    clips = ("walk.bvh", "clap.bvh", "clips/walk.bvh", "mocap/day1/walk.bvh", "walk.glb")
    for make, names in (
        (lambda: scenes.actor(CYCLE), (*clips, "run.fbx", "extra/run.fbx")),
        (
            lambda: build_character(BRUTE),
            ("character.glb", "ogre.glb", "villain.glb", "hero.fbx"),
        ),
    ):
        file_import.clear_session()
        file_import.set_fps(CYCLE.fps)
        bpy.context.scene.frame_end = len(CYCLE)
        rig, written = make(), {}
        if not rig.animation_data:  # the exporter needs an action
            rig.pose.bones["head"].keyframe_insert("location", frame=1)
        for file in (folder / name for name in names):
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.suffix in written:
                shutil.copy(written[file.suffix], file)
            else:
                file_export.export(written.setdefault(file.suffix, file), rig)
    write_practice_files(folder / "demo-output" / "practice")
    (folder / "moves.toml").write_text(blocks(ROOT / "docs" / "batch.md", "toml")[0])

    file_import.clear_session()
    file_import.set_fps(CYCLE.fps)
    rig = build_character(BRUTE)
    shape_key = with_corrective(rig)
    file_export.save_session(folder / "villain.blend")
    driver = api.add_pose_driver(rig, ["upper_arm.L"], rest_target=True)
    api.add_pose_target(driver, "Up", shape_key, values=[(1.4, 0, 0)])
    actor = scenes.actor(CYCLE)
    api.retarget(actor, rig)
    api.apply_stack(rig).name = "Run"
    bpy.data.objects.remove(actor)
    file_export.save_session(folder / "hero.blend")

    file_import.clear_session()  # as much of the demo as the examples use
    file_import.set_fps(CYCLE.fps)
    api.retarget(scenes.actor(CYCLE), build_character(LANKY))
    side = np.linspace(-6, 6, 25)
    builders.build_ground("Hills", *land.grid(land.hills, side, side))
    builders.build_path("Path", np.array([[-2, 0, 0], [0, 1, 0], [2, 0, 0]]))
    builders.link("Beacon", None).location = (0, -3, 1)
    file_export.save_session(folder / "demo.blend")
    return folder


@pytest.fixture
def in_folder(named_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(named_files, tmp_path / "work"))


@pytest.mark.parametrize("example", examples("sh"))
def test_shell(example, in_folder):
    for line in example.replace("\\\n", " ").splitlines():
        words = shlex.split(line.removeprefix("uv run --no-sync "), comments=True)
        if not words:
            continue
        if words[0] != "posewright":
            assert LEFT_OUT.match(line), f"no rule for: {line}"
            assert all((ROOT / word).exists() for word in words if word.startswith("scripts/"))
            continue
        options = cli.parse(words[1:])
        if not ONLY_PARSED.search(shlex.join(words)):
            one_worker = ["--jobs", "1"] * (options.command == "batch")  # each is slow to start
            assert cli.run(words[1:] + one_worker) == 0, line
            assert Path(getattr(options, "output", None) or ".").exists(), line


@pytest.mark.parametrize("example", examples("python"))
def test_python(example, in_folder):
    file_import.clear_session()
    file_import.set_fps(CYCLE.fps)
    scenes.actor()
    for figure in (BRUTE, LANKY, SPROUT):
        build_character(figure)
    builders.link("Handle", None).location = (-0.4, -1.5, 1.1)
    exec(example, {} if "import " in example else {"api": api, "bpy": bpy})


@pytest.mark.parametrize("example", examples("json"))
def test_json(example, source, target, tmp_path):
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="EDIT")
    bones = target.data.edit_bones
    for name in ("arm_handle.L", "deltoid.L"):
        bone, arm = bones.new(name), bones["upper_arm.L"]
        bone.head, bone.tail, bone.roll, bone.parent = arm.head, arm.tail, arm.roll, arm.parent
    bpy.ops.object.mode_set(mode="OBJECT")
    with_corrective(target)
    (file := tmp_path / "example.json").write_text(example)
    document = json.loads(example)
    for bone, control in document.get("controls", {}).items():
        copy = target.pose.bones[bone].constraints.new("COPY_ROTATION")
        copy.target, copy.subtarget = target, control

    if document["format"] == "posewright-map":
        assert api.retarget(source, target, bone_map=file).action
    else:
        api.import_pose_drivers(target, file)
        assert len(api.pose_drivers(target)) == len(document["drivers"])
        assert not api.check_pose_drivers(target)


@pytest.mark.parametrize("example", examples("toml"))
def test_toml(example, in_folder):
    """The first is also run, as the shell examples' moves.toml."""
    Path("example.toml").write_text(example)
    options = cli.parse(["batch", "--recipe", "example.toml"])
    assert all(Path(rig).is_file() for rig in options.rigs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_example_escapes(page):
    """`text` is for output."""
    kinds = {kind for kind, _ in FENCE.findall(text_of(page))}
    assert kinds <= {"sh", "python", "py", "json", "toml", "text"}
    assert not re.findall(r"\n\n {4,}(?:posewright|api\.).*", prose(page)), "fence it"


def anchors(page):
    """As GitHub makes them."""
    found = []
    for title in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        found.append(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
    return {
        f"{name}-{count}" if (count := found[:place].count(name)) else name
        for place, name in enumerate(found)
    }


def links(page):
    """The relative ones, as (file, anchor)."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            yield (page.parent / path if path else page).resolve(), anchor


def test_links_anchors_and_images_resolve():
    broken = [
        f"{page.name}: {file.name}#{anchor}".removesuffix("#")
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken, "\n".join(broken)


def test_every_page_is_listed_and_every_picture_shown():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}
    pictures = {each.resolve() for each in (ROOT / "docs" / "images").iterdir()}
    assert pictures <= {file for page in PAGES for file, _ in links(page)}


def test_the_python_page_names_everything_public():
    named = set(re.findall(r"`(?:api\.)?(\w+)", prose(ROOT / "docs" / "python.md")))
    assert set(api.__all__) <= named


WITH_NEW_STEP = """
import os, sys, bpy, posewright
posewright.register()
from posewright import api
from posewright.cli.main import parse
import scenes
bpy.context.scene.render.fps = 30
rig = bpy.context.view_layer.objects.active = scenes.actor()
nose = lambda: scenes.evaluated(rig, [5], ["Head"])[0, 0, 2, 2]
before = nose()
bpy.ops.posewright.step_add(step="NOD")
assert rig.posewright.steps == {"nod"} and abs(nose() - before) < 1e-5
rig.posewright.nod.nod_angle = 0.3
assert 0.25 < abs(nose() - before) < 0.31
api.warp(rig, nod_angle={1: 0.0, 5: 0.0, 20: 0.5})
assert "nod" in rig.posewright.steps and abs(nose() - before) < 1e-3
assert bpy.types.POSEWRIGHT_PT_nod.bl_label == "Nod"
assert parse(["warp", "a.glb", "-o", "b.glb", "--nod-angle", "17"]).nod_angle > 0.29
os._exit(0)
"""


def test_the_example_step_needs_only_its_module_and_its_row(tmp_path):
    if bpy.app.binary_path:
        pytest.skip("starts the bpy module")
    copy = tmp_path / "posewright"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "docs", "tests", "dist"))
    module, entry = blocks(ROOT / "docs" / "architecture.md", "py")
    (copy / "core/steps/nod.py").write_text(module)
    table, (imported, _, row) = copy / "core/stack/table.py", entry.splitlines()
    table.write_text(table.read_text().replace("TABLE = (", f"{imported}\nTABLE = ({row},"))
    paths = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT / "tests")])}
    done = subprocess.run(
        [sys.executable, "-c", WITH_NEW_STEP],
        cwd=tmp_path,
        env=os.environ | paths,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
