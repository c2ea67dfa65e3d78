"""`shapestream demo`, and the parts and the scene that it draws."""
