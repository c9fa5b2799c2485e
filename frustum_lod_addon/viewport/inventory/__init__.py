"""A view layer's objects as arrays, kept up to date by what the depsgraph reports."""
