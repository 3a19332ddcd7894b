"""The decision service: routes, the write path, storage and metrics."""
