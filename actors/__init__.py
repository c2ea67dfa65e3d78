"""Thin Ray actors around the engine."""
