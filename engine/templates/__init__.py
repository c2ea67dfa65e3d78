"""Deformable templates: learn a kind of object, then separate and measure touching ones."""
