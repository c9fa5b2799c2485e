"""Smaller copies of images: how materials use each, the size that it needs, and the copy itself."""
