"""The browser page: a second front end on the service that gRPC calls."""
