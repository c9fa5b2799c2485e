"""The "Frustum LOD Instances" modifier: culling and levels within a scatter, in nodes alone."""
