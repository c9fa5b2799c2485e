from .frustum_lod_addon import register, unregister

__all__ = ["register", "unregister"]
