"""Pixels to sub-pixel outlines."""
