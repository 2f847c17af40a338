"""Stand-in addresses, by which a program that ignores the proxy variables still says which name it wants."""

import threading
from collections import OrderedDict

MAX_NAMES = 16384

# 198.18.0.0/15 is set aside for benchmarks and never routed. Addresses that end in .0 or .255 upset some clients.
_HOSTS_PER_BLOCK = 254
_ADDRESSES = 512 * _HOSTS_PER_BLOCK


class NameTable:
    """One per session. When it is full, the name that was used longest ago is forgotten."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._addresses: OrderedDict[str, str] = OrderedDict()
        self._names: dict[str, str] = {}
        self._issued = 0

    def address_for(self, name: str) -> str:
        with self._lock:
            if name in self._addresses:
                self._addresses.move_to_end(name)
                return self._addresses[name]
            if len(self._addresses) >= MAX_NAMES:
                del self._names[self._addresses.popitem(last=False)[1]]
            address = self._addresses[name] = self._unused_address()
            self._names[address] = name
            return address

    def name_for(self, address: str) -> str | None:
        with self._lock:
            name = self._names.get(address)
            if name is not None:
                self._addresses.move_to_end(name)
            return name

    def _unused_address(self) -> str:
        # Going round the whole range keeps a forgotten address from soon meaning another name.
        while True:
            block, host = divmod(self._issued % _ADDRESSES, _HOSTS_PER_BLOCK)
            self._issued += 1
            address = f"198.{18 + block // 256}.{block % 256}.{host + 1}"
            if address not in self._names:
                return address
