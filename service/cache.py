"""Recently used controllers. One that has dropped out is read again from the database."""

from collections import OrderedDict

from service.loaded import Loaded

CACHE_BYTES = 2**28  # about 8,000 web servers


class Cache:
    def __init__(self) -> None:
        self._by_last_use: OrderedDict[str, Loaded] = OrderedDict()
        self.bytes = 0

    def take(self, name: str) -> Loaded | None:
        """It stays out while it is ahead of the database, so that any failure drops it."""
        if loaded := self._by_last_use.pop(name, None):
            self.bytes -= loaded.weight
        return loaded

    def put(self, name: str, loaded: Loaded) -> None:
        self._by_last_use[name] = loaded
        self.bytes += loaded.weight
        while self.bytes > CACHE_BYTES:
            self.take(next(iter(self._by_last_use)))
