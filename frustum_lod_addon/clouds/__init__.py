"""Streamed point clouds: meshes of bare vertices that are refilled from a COPC file for each view."""
