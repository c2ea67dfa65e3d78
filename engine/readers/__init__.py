"""Files to pixels and shapes."""
