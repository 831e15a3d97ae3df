import html
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import bpy
import gauges
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions, takes
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.bridge.system import disk
from posewright.cli.main import parse, run
from posewright.core.formats import bvh
from posewright.services.batch.discovery import Source
from posewright.services.batch.ledger import Ledger
from posewright.services.batch.options import Options
from posewright.services.batch.plan import Layout, plan
from support import IN_PLACE, WALK

pytestmark = pytest.mark.long

BONES = ["hips", "head", "hand.L", "toe.R"]
SHORT = WALK.take(np.arange(17))
BLENDER = bpy.app.binary_path  # empty on the bpy module
COMMAND = [BLENDER, "--command", "posewright"] if BLENDER else [sys.executable, "-m", "posewright"]
posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def write_clips(folder, *names, clip=SHORT):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(bvh.dumps(clip))
    return folder


def numbered(folder, count):
    return write_clips(folder, *(f"{number:02}.bvh" for number in range(count)))


def statuses(report):
    return {clip.name: clip.status for clip in report.clips}


def motion(path):
    """The numbers of a BVH file."""
    return np.loadtxt(Path(path).read_text().partition("Frame Time")[2].splitlines()[1:])


def played(rig, action):
    actions.assign(rig, action)
    first, last = action.frame_range
    return scenes.joints(rig, np.linspace(first, last, 5), BONES)


def pid_of(worker):
    return int(worker.rpartition(":")[2])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_library_and_its_reruns(files, tmp_path):
    library = write_clips(tmp_path / "clips", "deep/WALK.bvh", "deep/walk.bvh", "a&b #'é.bvh")
    cased = len(list((library / "deep").iterdir())) == 2  # on Windows, those two are one file
    write_clips(library, ".hidden/no.bvh")
    for suffix in file_export.WRITABLE:
        shutil.copy(files / f"walk{suffix}", library)
    (library / "bad.fbx").write_bytes(bytes(range(256)))
    rig, out, before = shutil.copy(files / "brute.glb", library), library / "out", scenes.state()
    options = {"format": "bvh", "jobs": 1, "root_motion": "OBJECT"}

    report = api.batch(library, rig, out, **options)
    good = ["a&b #'é", "deep/WALK", *["deep/walk-2"] * cased, "walk", "walk-2", "walk-3", "walk-4"]
    assert statuses(report) == {"bad": "failed", **dict.fromkeys(good, "done")}
    assert "bad.fbx" in report.failed[0].error
    assert len({clip.worker for clip in report.clips}) == 1
    assert json.loads(report.json.read_text()) == report.as_dict()
    assert scenes.state() == before
    for clip in (each for each in report.clips if each.output):  # whatever came before it
        alone = api.retarget_file(clip.clip, rig, tmp_path / "alone.bvh", root_motion="OBJECT")
        assert_allclose(motion(clip.output), motion(tmp_path / "alone.bvh"), atol=2e-3)
        assert clip.limb_error == pytest.approx(alone.limb_error, abs=1e-3)

    page = report.html.read_text(encoding="utf-8")
    listed = [
        html.unescape(n) for n in re.findall(r'<tr><td title="[^"]*">(?:<a .*?>)?([^<]*)', page)
    ]
    assert (listed[0], sorted(listed[1:]), page.count("<svg")) == ("bad", good, len(good))
    worst = {clip.name: (bool(clip.warnings), clip.limb_error) for clip in report.clips}
    errors = [worst[name] for name in listed[1:]]
    assert errors == sorted(errors, reverse=True)
    assert 'href="a%26b%20%23%27%C3%A9.bvh">a&amp;b' in page

    (library / "bad.fbx").unlink()
    assert set(statuses(api.batch(library, rig, out, **options)).values()) == {"skipped"}

    # A new clip sorts before its namesakes, one has changed, and one's result is gone.
    write_clips(library, "deep/WALK.BVH", "walk.bvh", clip=IN_PLACE)
    (out / "walk.bvh").unlink()
    with (out / ".batch" / "ledger.jsonl").open("a") as ledger:
        ledger.write('{"key": "cut off by a ki')
    again = statuses(api.batch(library, rig, out, **options))
    new = "deep/WALK-3" if cased else "deep/WALK"
    assert {name for name in again if again[name] == "done"} == {new, "walk", "walk-2"}

    matched = api.batch(library / "**" / ("W*" if cased else "deep/W*"), rig, out, **options)
    assert statuses(matched) == {"deep/WALK": "skipped", new: "skipped"}


@pytest.mark.parametrize("suffix", file_export.HOLD_SEVERAL)
def test_all_clips_in_one_file(files, tmp_path, suffix):
    source = scenes.actor(SHORT)
    source.animation_data.action.use_fake_user = True
    builders.key_clip(source, IN_PLACE, "Cycle")
    library = write_clips(tmp_path / "clips", "Walk.bvh")
    write_clips(library, "sub/slow.bvh", clip=replace(SHORT, fps=15))
    file_export.save_session(library / "pack.blend")
    rig, output = files / "brute.blend", tmp_path / f"all{suffix}"

    report = api.batch(library, rig, output, jobs=1, all_actions=True)
    lengths = {clip.action: clip.frame_end - clip.frame_start for clip in report.clips}
    assert lengths == {"Walk": 16, "Walk-2": 16, "Cycle": 32, "sub_slow": 32}
    (slow,) = (clip for clip in report.clips if clip.action == "sub_slow")
    assert "Resampled from 15 fps" in slow.warnings[0]
    written = output.stat().st_mtime_ns
    again = api.batch(library, rig, output, all_actions=True)
    assert (again.count("skipped"), output.stat().st_mtime_ns) == (4, written)

    expected = {}
    for name in ("Walk", "Cycle"):
        made = api.retarget_file(library / "pack.blend", rig, tmp_path / "a.blend", action=name)
        expected[name] = played(bpy.data.objects["Brute"], made.action)
    file_import.open_file(output)
    found = {re.sub(r"^Brute\||_Brute$", "", each.name): each for each in bpy.data.actions}
    assert found.keys() - {"BruteAction"} == lengths.keys()
    for name, frames in lengths.items():
        assert np.ptp(found[name].frame_range) == pytest.approx(frames, abs=1e-3)
        joints = played(bpy.data.objects["Brute"], found[name])
        near = 0.05 if name == "sub_slow" else 2e-3  # feet are planted anew at another pace
        assert_allclose(joints, expected.get(name, expected["Walk"]), atol=near)


@posix
def test_a_worker_that_crashes_or_hangs_costs_one_clip(files, tmp_path):
    blows, struck = [signal.SIGSTOP, signal.SIGKILL], set()

    def strike(clip, finished, total):
        if blows and clip.worker not in struck:
            struck.add(clip.worker)
            os.kill(pid_of(clip.worker), blows.pop())

    library, rig = numbered(tmp_path / "clips", 12), files / "brute.blend"
    report = api.batch(
        library, rig, tmp_path / "o", format="bvh", jobs=1, timeout=2.5, progress=strike
    )
    crashed, hung = report.failed
    assert f"{crashed.name}.bvh: its worker crashed" in crashed.error
    assert f"{hung.name}.bvh: its worker took over 2.5 s" in hung.error
    assert ["raise the timeout" in clip.error for clip in (crashed, hung)] == [False, True]
    assert len(list((tmp_path / "o").glob("*.bvh"))) == report.count("done") == 10
    for worker in {clip.worker for clip in report.clips}:
        with pytest.raises(ProcessLookupError):
            os.kill(pid_of(worker), 0)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_stopping_leaves_whole_files_and_no_worker(files, tmp_path, blow):
    library, out = numbered(tmp_path / "clips", 60), tmp_path / "out"
    words = ["batch", library, "--rig", files / "brute.blend", "-o", out, "--jobs", "1"]
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    process = subprocess.Popen(
        [*COMMAND, *words], stderr=subprocess.PIPE, text=True, env=environment
    )
    ledger = out / ".batch" / "ledger.jsonl"
    wait_until(lambda: ledger.exists() and ledger.read_text().count("\n") > 2)
    process.send_signal(getattr(signal, blow))
    errors = process.communicate()[1]
    worker = json.loads(ledger.read_text().splitlines()[2])["results"][0]["worker"]

    def gone():
        try:
            return "zombie" in Path(f"/proc/{pid_of(worker)}/status").read_text()
        except OSError:
            return True

    wait_until(gone)
    assert not list(scratch.glob("posewright-*"))
    written = list(out.glob("*.glb"))
    assert 0 < len(written) < 60
    for data in map(Path.read_bytes, written):
        assert int.from_bytes(data[8:12], "little") == len(data)
    if blow == "SIGINT":
        assert (process.returncode, "Traceback" in errors) == (130, False)
        assert json.loads((out / "batch-report.json").read_text())["unfinished"] > 0
    (out / ".posewright-1234.part").write_text("half")
    assert statuses(api.batch(library / "00.bvh", files / "brute.blend", out)) == {"00": "skipped"}
    assert not list(out.glob("*.part"))


def test_the_command_with_a_recipe_two_rigs_and_warps(files, tmp_path):
    gauges.ground("hills").name = "Hills"
    file_export.save_session(tmp_path / "land.blend")
    shutil.copy(files / "brute.glb", tmp_path)
    shutil.copy(files / "brute.blend", tmp_path)
    (write_clips(tmp_path / "clips", "walk.bvh", clip=WALK) / "empty.bvh").touch()
    recipe = """clips = "clips/*.bvh"
        rig = ["brute.blend", "brute.glb"]
        output = "out"
        format = "fbx"
        angle = 30
        speed-scale = 1.1
        ground = "land.blend"
        root_motion = "keep"
        """
    (tmp_path / "r.toml").write_text(recipe, encoding="utf-16")
    words = ["batch", "--recipe", tmp_path / "r.toml", "--format", "bvh", "--jobs", "2", "--json"]
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["done"], report["failed"]) == (1, 2, 2)
    assert "empty.bvh' is empty" in done.stderr
    assert "4/4, 2 failed" in done.stderr

    api.retarget_file(tmp_path / "clips/walk.bvh", files / "brute.blend", tmp_path / "a.blend")
    warps = {"angle": np.radians(30), "speed_scale": 1.1, "ground": tmp_path / "land.blend"}
    api.warp_file(tmp_path / "a.blend", tmp_path / "b.bvh", **warps)
    for folder in ("brute", "brute-2"):
        ours = motion(tmp_path / "out" / folder / "walk.bvh")
        assert_allclose(ours[:, :3], motion(tmp_path / "b.bvh")[:, :3], atol=0.02)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("root-motin = 'root'", "unknown key 'root-motin'. Did you mean 'root-motion'?"),
        ("[warp]\nangle = 3", "under no [heading]"),
        ("foot-lock = 7", "'foot-lock' is 7"),
        ("foot-ik = 'no'", "true or false"),
        ("rig = [1]", "text in quotes"),
        ("\njobs = \n", "line 2"),
        ("version = 2", "Update Posewright"),
        (" ", "it is empty"),
        ("jobs = 2\nspeed = 1,5", "line 2 is not valid TOML"),
        ("speed = 1,5", "Write decimals with a point"),
        ("rig = hero.glb", "Put text in quotes"),
        ("rig = \u201chero.glb\u201d", "straight quotes"),
        ("foot-ik = True", "in lower case"),
        ("jobs =\xa02", "Type its spaces again"),
        (r'clips = "C:\Users"', "'single quotes'"),
        (r'clips = "clips\new"', "'single quotes'"),
        ('clips = ["a",\n"b', "line 2"),
    ],
)
def test_a_bad_recipe(tmp_path, capfd, recipe, message):
    (tmp_path / "r.toml").write_text(recipe, encoding="utf-8")
    assert run(["batch", "--recipe", str(tmp_path / "r.toml")]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "r.toml" in line
    assert message in line


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-8-sig", "頭"), ("utf-16", "頭"), ("cp932", "表示"), ("cp1252", "Tête")],
)
def test_a_recipe_in_any_encoding(tmp_path, line_end, encoding, name):
    text = f'clips = "a"\n\nrig\t= "b"\noutput = "c"\naction = "{name}"\nformat = "FBX"\n'
    (tmp_path / "r.toml").write_bytes(text.replace("\n", line_end).encode(encoding))
    options = parse(["batch", "--recipe", str(tmp_path / "r.toml")])
    assert (options.action, options.format, options.output) == (name, "fbx", str(tmp_path / "c"))


def test_the_manuals_recipe(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "batch.md").read_text(encoding="utf-8")
    (tmp_path / "r.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    options = parse(["batch", "--recipe", str(tmp_path / "r.toml"), "--jobs", "3"])
    assert (len(options.rigs), options.root_motion, options.jobs) == (2, "ROOT", 3)


def test_what_makes_a_rerun_do_a_clip_again(files, tmp_path):
    clip, data = tmp_path / "a.gltf", tmp_path / "my data.bin"
    clip.write_text(json.dumps({"buffers": [{"uri": "my%20data.bin"}]}))
    rig, bone_map = Path(shutil.copy(files / "brute.glb", tmp_path)), tmp_path / "map.json"
    bone_map.write_text(offsets := '{"format": "posewright-map", "version": 1, "offsets": {}}')
    layout, ledger = Layout(tmp_path / "o", ".glb"), Ledger(tmp_path / "ledger")

    def stamp(**more):
        options = Options(bone_map=str(bone_map), **more)
        return plan([Source(clip, "a")], [rig], layout, options, ledger, [])[0].stamp

    assert stamp() == stamp()
    stamps = [stamp(), stamp(fps=60), stamp(settings={"foot_lock": 0.5})]
    changes = {data: "new", rig: "new", bone_map: offsets.replace("{}", '{"head": [0, 0, 9]}')}
    for file, text in changes.items():
        file.write_text(text)
        stamps.append(stamp())
    assert len(set(stamps)) == 6


def test_a_take_holds_a_switch_that_another_keys(target):
    target.pose.bones["hips"]["IK_FK"] = 0.25
    tracks = [
        actions.Track("hips", f'pose.bones["hips"]{channel}', np.ones((1, 1)))
        for channel in ('["IK_FK"]', ".location")
    ]
    both = takes.with_same_channels([takes.Take([t], 1, 1, 30, False) for t in tracks], target)
    assert [[track.values.item() for track in take.tracks] for take in both] == [[1, 0], [0.25, 1]]


@pytest.mark.parametrize(
    "words", ["a -o b", "a --rig r -o b --jobs 0", "a --rig r -o b --jobs 2 --scheduler x"]
)
def test_bad_usage(words):
    assert run(["batch", *words.split()]) == 2


def test_bad_input_changes_nothing(files, tmp_path):
    library, rig, out = numbered(tmp_path / "clips", 2), files / "brute.glb", tmp_path / "out"
    for arguments, options, message in (
        ((tmp_path / "clisp", rig, out), {}, "no file or folder"),
        ((library / "*.fbx", rig, out), {}, "No clips in"),
        ((library, tmp_path / "no.glb", out), {}, "no file"),
        ((library, [], out), {}, "'rigs' is empty"),
        ((library, rig, library), {"format": "bvh"}, "would overwrite an input"),
        ((library, rig, rig), {}, "would overwrite an input"),
        ((library, rig, tmp_path / "all.bvh"), {}, "Cannot write all clips"),
        ((library, rig, tmp_path / "all.gltf"), {}, "Cannot write all clips"),
        ((library, rig, out), {"format": "obj"}, "'format'"),
        ((library, rig, out), {"foot_lok": 1}, "Did you mean 'foot_lock'"),
        ((library, rig, out), {"slope": True}, "no ground"),
        ((library, rig, out), {"timeout": 0}, "'timeout'"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.batch(*arguments, **options)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["00.bvh", "01.bvh", "clips"]


def test_a_bad_rig_is_one_error(files, tmp_path):
    with pytest.raises(api.PosewrightError, match=r"brute\.glb: There is no armature 'Bob'"):
        api.batch(
            numbered(tmp_path, 3), files / "brute.glb", tmp_path / "o", jobs=1, armature="Bob"
        )


@pytest.mark.parametrize(
    ("name", "kind"), [(".batch/ledger.jsonl", "ledger"), ("batch-report.json", "report")]
)
def test_a_newer_record_is_refused_and_kept(files, tmp_path, name, kind):
    (tmp_path / ".batch").mkdir()
    text = json.dumps({"format": f"posewright-batch-{kind}", "version": 2})
    (tmp_path / name).write_text(text)
    with pytest.raises(api.PosewrightError, match=r"version 2.*Update Posewright"):
        api.batch(files / "walk.bvh", files / "brute.glb", tmp_path)
    assert (tmp_path / name).read_text() == text


def test_two_batches_do_not_share_a_folder(files, tmp_path):
    with disk.locked(tmp_path / ".batch"), pytest.raises(api.PosewrightError, match="Someone else"):
        api.batch(files / "walk.bvh", files / "brute.glb", tmp_path)


@pytest.fixture
def panel(target):
    bpy.context.view_layer.objects.active = target
    chosen = bpy.context.window_manager.posewright_batch
    chosen.clips, chosen.folder, chosen.results, chosen.jobs = "FOLDER", "", "ACTIONS", 1
    return chosen


def test_the_sidebar_on_all_of_a_sources_actions(source, target, panel):
    builders.key_clip(source, IN_PLACE, "Cycle")  # which leaves Walk with no user
    assert not bpy.ops.posewright.batch.poll()
    panel.clips, target.posewright.source = "ACTIONS", source
    bpy.context.view_layer.objects.active = target
    bpy.ops.posewright.retarget()
    target.posewright.retarget.turn, target.posewright.root.root_motion = 1.0, "OBJECT"
    bpy.context.scene.frame_set(9)
    before = scenes.state()
    assert bpy.ops.posewright.batch() == {"FINISHED"}
    after = scenes.state()
    assert set(after["data"].pop(1)) - set(before["data"].pop(1)) == {
        "Walk on Brute",
        "Cycle on Brute.001",
    }
    assert after == before
    assert not bpy.data.actions["Walk"].use_fake_user

    for name, made in (("Cycle", "Cycle on Brute.001"), ("Walk", "Walk on Brute")):
        action = bpy.data.actions[made]
        target.posewright.source_action = bpy.data.actions[name]
        assert_allclose(played(target, target.posewright.result), played(target, action), atol=1e-4)


def test_the_sidebar_gives_keyed_settings_their_defaults(source, target, panel):
    panel.clips = "ACTIONS"
    api.retarget(source, target)
    wanted = played(target, api.warp(target, speed_scale=1.0).action)
    stride, had = target.posewright.stride, set(bpy.data.actions)
    stride.speed_scale = 1.2
    stride.keyframe_insert("speed_scale")
    bpy.ops.posewright.batch()
    (made,) = set(bpy.data.actions) - had
    assert_allclose(played(target, made), wanted, atol=1e-4)


def test_the_sidebar_writes_a_folder_to_one_file(target, panel, tmp_path):
    (numbered(tmp_path, 2) / "bad.glb").write_text("no")
    panel.folder, panel.output = str(tmp_path), str(tmp_path / "out")
    panel.results, panel.format, before = "ONE_FILE", "GLB", scenes.state()
    bpy.ops.posewright.batch()
    assert scenes.state() == before
    file_import.open_file(tmp_path / "out" / "Brute.glb")
    assert sorted(each.name[:2] for each in bpy.data.actions) == ["00", "01"]


@pytest.mark.program
def test_the_script_example(files, tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "batch_example.py"
    words = [numbered(tmp_path, 2), files / "brute.glb", tmp_path / "out"]
    subprocess.run([BLENDER, "--background", "--python", script, "--", *words], check=True)
    assert sorted(each.name for each in words[2].glob("*.glb")) == ["00.glb", "01.glb"]


@posix
def test_dask_gives_the_same_motion_though_a_worker_is_killed(files, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dependency group 'dask'")
    library, rig = numbered(tmp_path / "clips", 12), files / "brute.blend"
    (library / "bad.bvh").write_text("HIERARCHY")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        victims = [cluster.workers[0].pid]

        def kill(clip, finished, total):
            if victims:
                assert finished < total / 2
                os.kill(victims.pop(), signal.SIGKILL)

        address = cluster.scheduler_address
        report = api.batch(
            library, rig, tmp_path / "o", format="bvh", scheduler=address, progress=kill
        )
    assert (report.count("done"), [clip.name for clip in report.failed]) == (12, ["bad"])
    api.retarget_file(library / "00.bvh", rig, tmp_path / "alone.bvh")
    for file in (tmp_path / "o").glob("*.bvh"):
        assert_allclose(motion(file), motion(tmp_path / "alone.bvh"), atol=2e-3)
