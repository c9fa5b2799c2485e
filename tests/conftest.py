import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Indexes of read-only scans go to Blender's user folder, which must not be the real one.
_user_folder = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_DATAFILES"] = _user_folder.name
# Hundreds of workers start, and each would compile Blender's scripts again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_modifyitems(config, items):
    """Leave out what cannot run here."""
    bpy = sys.modules.get("bpy")
    unmet = {"executable": not (bpy and bpy.app.binary_path), "posix": os.name != "posix"}
    left_out = [item for item in items if any(unmet.get(mark.name) for mark in item.iter_markers())]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def _from_environment(variable, what):
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("FRUSTUM_LOD_NO_SKIPS") else pytest.skip)(f"set {variable} to {what}")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def data():
    return _from_environment("FRUSTUM_LOD_DATA", "the folder of scans")


@pytest.fixture(scope="session")
def blender():
    return _from_environment("FRUSTUM_LOD_BLENDER", "a Blender executable")


@pytest.fixture(scope="session")
def pdal():
    return _from_environment("FRUSTUM_LOD_PDAL", "the pdal executable")


@pytest.fixture(scope="session")
def openjd():
    return _from_environment("FRUSTUM_LOD_OPENJD", "the openjd executable")


@pytest.fixture
def scene():
    """An empty scene, with a camera at the origin that looks along +Y."""
    import frustum_lod_addon
    from frustum_lod_addon.viewport.state import state
    from support import build

    frustum_lod_addon.register()
    yield build.empty_scene()
    assert "error" not in state.problem


@pytest.fixture(params=[False, True], ids=["hidden", "disabled"])
def disabling(request, monkeypatch):
    """Whether a small scene is treated as a large one, in which static objects are disabled and stood in for."""
    from frustum_lod_addon.viewport import detail
    from frustum_lod_addon.viewport.inventory import object_table

    if request.param:
        monkeypatch.setattr(detail, "MANY", 1)
        monkeypatch.setattr(object_table, "SHARED", 2)
        monkeypatch.setattr(object_table, "FEW_MESHES", 0)
    return request.param
