"""3D objects: reading them, indexing their surface patches, and recognizing them with a pose."""
