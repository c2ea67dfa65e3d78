"""Search by likeness: look-alikes of a picture, an outline or a sketch, and near-duplicates."""
