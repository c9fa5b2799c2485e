"""A real Blender window on a virtual screen, with the built zip installed."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = "bl_ext.user_default.frustum_lod.frustum_lod_addon"
PRELUDE = f"""
import sys
# The test's scene builders import the package by its plain name.
for name in [name for name in sys.modules if name.startswith("{PACKAGE}")]:
    sys.modules[name.replace("{PACKAGE}", "frustum_lod_addon")] = sys.modules[name]
sys.path.append({str(ROOT / "tests")!r})
from {PACKAGE} import api
from {PACKAGE}.events import live, scheduler
from {PACKAGE}.viewport import updates
from {PACKAGE}.viewport.state import state
from support import build, observe
"""


def install(blender, folder, root=ROOT):
    """Build the zip and install it. Returns the environment in which Blender finds it."""
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(folder / "user"), "TMPDIR": str(folder)}
    build = [
        sys.executable,
        root / "scripts" / "build_extension.py",
        "--output",
        folder,
    ]
    subprocess.run(build, check=True)
    [archive] = folder.glob("*.zip")
    for command in (["validate", archive], ["install-file", "-r", "user_default", "--enable", archive]):
        subprocess.run([blender, "--command", "extension", *command], env=environment, check=True)
    return environment


class Window:
    def __init__(self, blender, folder, environment, prelude=PRELUDE):
        self.folder, self.log = folder, folder / "blender.log"
        screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24"]
        self.screen = subprocess.Popen(screen, stdout=subprocess.PIPE, text=True)
        self.environment = environment | {"DISPLAY": f":{self.screen.stdout.readline().strip()}"}
        command = [
            blender,
            "-p",
            "0",
            "0",
            "1280",
            "800",
            "--python",
            ROOT / "tests/support/remote.py",
            "--",
            folder,
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=ROOT, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        self.run(prelude)

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.screen.terminate()
        self.process.wait(), self.screen.wait(), self.screen.stdout.close()

    def renewed(self):
        """A new scene, seen through its camera."""
        self.run("bpy.app.timers.register(lambda: build.empty_scene() and None)")
        self.until("list(scene.objects.keys()) == ['Camera']")
        self.run("view.view_perspective = 'CAMERA'")
        self.input("mousemove", 500, 400, "mousemove", 502, 400)
        return self

    def close_second(self, then=""):
        self.run(f"""
            def close():
                with bpy.context.temp_override(window=bpy.context.window_manager.windows[1]):
                    bpy.ops.wm.window_close()
            bpy.app.timers.register(close)
            {then}
        """)
        self.until("len(bpy.context.window_manager.windows) == 1")

    def run(self, source, timeout=90):
        """Execute code in Blender, and return the value of its last line."""
        (self.folder / "asking").write_text(textwrap.dedent(source))
        (self.folder / "asking").rename(self.folder / "request")
        reply, deadline = self.folder / "reply", time.monotonic() + timeout
        while not reply.exists():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, f"No answer to: {source}"
            time.sleep(0.02)
        answer = json.loads(reply.read_text())
        reply.unlink()
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not self.run(condition, max(timeout, 90)):
            assert time.monotonic() < deadline, f"Never held: {condition}"

    def settle(self):
        self.run("None")
        self.until("not scheduler.update.is_running")
        self.run("None")

    def calls_while_idle(self):
        """The functions of ours that anything calls, a timer of any kind too, in a second after the rest."""
        time.sleep(1)
        self.run("""
            calls = set()
            sys.setprofile(lambda frame, *_: calls.add(frame.f_code))
        """)
        time.sleep(1)
        return self.run("""
            sys.setprofile(None)
            [code.co_qualname for code in calls if "frustum_lod_addon" in code.co_filename]
        """)

    def input(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self.environment, check=True)
        self.run("None")

    def let_menu_act(self):
        """A chosen item flashes for 20 ms before it acts, and Blender drops it if the pointer leaves in that time."""
        # The answer to the input itself may have come before Blender read the key.
        self.run("None")
        time.sleep(0.05)
        self.run("None")

    def screenshot(self, path):
        self.run("None"), self.run("None")
        subprocess.run(["import", "-window", "root", f"PNG24:{path}"], env=self.environment, check=True)
        return path


RING = """
    import math
    angles = [n * math.tau / 24 for n in range(24)]
    cubes = [build.cube(f"Cube {n}", (10 * math.sin(a), 10 * math.cos(a), 0)) for n, a in enumerate(angles)]
    cubes[12].modifiers.new("Bevel", "BEVEL")
    before = observe.user_data()
    def kept():
        entries = state.outcomes[bpy.context.scene.session_uid].report.to_dict()["objects"]
        return sorted(name for name, entry in entries.items() if entry["level"] >= 0)
    bpy.ops.frustum_lod.live("INVOKE_DEFAULT")
"""


def start_ring(window):
    window.run(RING)
    window.until("not bpy.context.window.modal_operators")
    window.settle()
    assert window.run("kept()") == ["Cube 0", "Cube 1", "Cube 23"]
