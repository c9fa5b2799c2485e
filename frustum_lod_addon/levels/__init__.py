"""Chains of simplified meshes, each level with its measured error."""
