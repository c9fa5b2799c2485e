"""Smaller copies of images, and how materials read them."""
