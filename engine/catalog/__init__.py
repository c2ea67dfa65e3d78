"""The catalog: SQLite holds the truth, and the index is derived from it."""
