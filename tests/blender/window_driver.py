"""Drive a real window from inside it, one step for each `yield`. Not collected by pytest.

blender --enable-event-simulate --python A_TOUR.py -- RESULT.json [SCREENSHOT_FOLDER]
"""

import importlib
import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

import bpy

result, *pictures = sys.argv[sys.argv.index("--") + 1 :]


def module(name):
    return importlib.import_module(f"bl_ext.user_default.posewright.{name}")


def window():
    return bpy.context.window_manager.windows[0]


def area_of(kind):
    return next(area for area in window().screen.areas if area.ui_type == kind)


def region_of(area, kind):
    return next(region for region in area.regions if region.type == kind)


class Mouse:
    x = y = 0

    def move(self, x, y):
        self.x, self.y = int(x), int(y)
        self.send("MOUSEMOVE", "NOTHING")

    def send(self, key, value, **more):
        window().event_simulate(key, value, x=self.x, y=self.y, **more)

    def tap(self, key, **more):
        self.send(key, "PRESS", **more)
        more.pop("unicode", None)
        self.send(key, "RELEASE", **more)


mouse = Mouse()


def photograph(name):
    for _ in range(3):  # panels slide into place over several redraws
        for each in window().screen.areas:
            each.tag_redraw()
        mouse.move(mouse.x + 1, mouse.y)
        yield
    for folder in pictures:
        subprocess.run(["import", "-window", "root", f"{folder}/{name}.png"], check=True)


def open_panels(drawn):
    """Python cannot open a panel, so register them again as open, noting which get drawn."""
    panels = [cls for cls in module("registration").CLASSES if issubclass(cls, bpy.types.Panel)]
    for cls in reversed(panels):
        bpy.utils.unregister_class(cls)
    for cls in panels:

        def draw(self, context, original=cls.draw):
            original(self, context)
            drawn.add(type(self).__name__)

        cls.bl_options, cls.draw = set(), (lambda f: lambda self, context: f(self, context))(draw)
        bpy.utils.register_class(cls)
    return panels


def drive(steps, pause=0.7):
    """What the steps return is written as JSON."""

    def advance():
        try:
            next(steps)
            return pause
        except StopIteration as stop:
            Path(result).write_text(json.dumps(stop.value))
            os._exit(0)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    bpy.app.timers.register(advance, first_interval=1)
