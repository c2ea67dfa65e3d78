"""The algorithms, file readers and catalog store. Imports neither Ray nor gRPC."""
