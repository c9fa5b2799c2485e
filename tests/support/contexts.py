"""Cameras and brute-force answers that need no Blender."""

import numpy as np

from frustum_lod_addon.core import CameraContext, orthographic, perspective

SQUARE = CameraContext.from_matrices(np.identity(4), perspective(-1, 1, -1, 1, 1, 100), 2000, 2000)


def random_rotation(random):
    matrix = np.identity(4)
    matrix[:3, :3] = np.linalg.qr(random.normal(size=(3, 3)))[0]
    matrix[:3, 3] = random.uniform(-15, 15, 3)
    return matrix


def random_context(random):
    make, size = (perspective, 1) if random.random() < 0.7 else (orthographic, 15)
    (left, bottom), (width, height) = random.uniform(-1, 0.2, 2) * size, random.uniform(0.5, 2, 2) * size
    projection = make(left, left + width, bottom, bottom + height, random.uniform(0.5, 2), random.uniform(20, 60))
    return CameraContext.from_matrices(random_rotation(random), projection, 640, 480)


def in_clip_cube(context, points, slack=0.0):
    """For each point, whether it is on the inner side of each face of the clip cube."""
    matrix = context.projection @ context.view
    clip = points @ matrix[:, :3].T + matrix[:, 3]
    return np.concatenate([clip[..., :3], -clip[..., :3]], axis=-1) <= clip[..., 3:] + slack


def unproject(context, places, depth):
    """The world points at these (n, 2) places of the frame. Places and `depth` run from -1 to 1."""
    clip = np.c_[places, np.full(len(places), depth), np.ones(len(places))]
    world = clip @ np.linalg.inv(context.view_projection).T
    return world[:, :3] / world[:, 3:]
