"""Implicit polynomial curves and surfaces: 3L fits, PIM, invariants, patches and zero sets."""
