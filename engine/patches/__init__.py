"""Outlines to invariant patches and their keys."""
