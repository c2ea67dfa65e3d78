"""Plain values that the engine and the client share. Imports NumPy and nothing else of weight."""
