"""The `shapestream` command."""
