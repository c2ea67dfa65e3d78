"""Votes to verified poses, and poses to answers."""
