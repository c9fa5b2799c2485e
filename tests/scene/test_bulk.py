"""Arrays go to and from Blender whole. One of another C type goes item by item, a hundred times as slowly."""

import numpy as np

from frustum_lod_addon.blender import bulk
from frustum_lod_addon.levels import conversion
from frustum_lod_addon.textures import density
from support import build


class WholeOnly(np.ndarray):
    def __getitem__(self, _):
        raise AssertionError("Blender reads item by item")

    def __setitem__(self, *_):
        raise AssertionError("Blender writes item by item")


def test_a_mesh_is_read_and_written_whole(scene, monkeypatch):
    as_buffer = bulk._as_buffer
    monkeypatch.setattr(bulk, "_as_buffer", lambda *given: as_buffer(*given).view(WholeOnly))
    mesh = build.primitive("grid", x_segments=3, y_segments=3, size=1, calc_uvs=True)
    mesh.polygons[4].material_index = 1

    copy = conversion.to_mesh(conversion.to_arrays(mesh, ()))
    assert [each.vertices[:] for each in copy.polygons] == [each.vertices[:] for each in mesh.loop_triangles]
    assert conversion.defining(mesh, ())[0][".face_starts"].tolist() == [each.loop_start for each in mesh.polygons]
    assert bulk.edge_vertices(mesh).tolist() == [list(each.vertices) for each in mesh.edges]
    assert np.ptp(density.uv_triangles(mesh, 1, "")[0]) < 0.34
