import pytest

from support.window import Window, install


@pytest.fixture(scope="session")
def installed(blender, tmp_path_factory):
    return install(blender, tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module")
def open_window(blender, installed, tmp_path_factory):
    window = Window(blender, tmp_path_factory.mktemp("window"), installed)
    # Each answer waits for a redraw, and in software smooth edges take most of its time.
    window.run("system = bpy.context.preferences.system")
    window.run("system.viewport_aa, system.use_overlay_smooth_wire = 'OFF', False")
    yield window
    window.close()


@pytest.fixture
def window(open_window):
    logged = len(open_window.log.read_text())
    yield open_window.renewed()
    assert "Traceback" not in open_window.log.read_text()[logged:]
