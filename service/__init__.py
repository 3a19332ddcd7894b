"""The decision service: its HTTP routes, the write path, storage and metrics.

`app.py` puts the parts together. To follow a request through them, start with `write_path`.
"""
