import pytest

from support.window import Window, install


@pytest.fixture(scope="session")
def installed(blender, tmp_path_factory):
    return install(blender, tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def open_window(blender, installed, tmp_path_factory):
    window = Window(blender, tmp_path_factory.mktemp("window"), installed)
    yield window
    window.close()


@pytest.fixture
def window(open_window):
    """A new scene, seen through its camera."""
    logged = len(open_window.log.read_text())
    open_window.run("bpy.app.timers.register(lambda: build.empty_scene() and None)")
    open_window.until("list(scene.objects.keys()) == ['Camera']")
    open_window.run("view.view_perspective = 'CAMERA'")
    open_window.input("mousemove", 500, 400, "mousemove", 502, 400)
    yield open_window
    assert "Traceback" not in open_window.log.read_text()[logged:]
