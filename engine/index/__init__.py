"""The region tree, and the segments and shards that hold it."""
