"""The wire contract, `shapestream.v1`, and its generated stubs."""
