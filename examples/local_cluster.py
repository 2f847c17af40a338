"""A Ray cluster on this machine that can reach nothing else.

Ray's API server queries cloud metadata addresses even with usage statistics off, and no option stops it from starting.
"""

import os
import socket
import tempfile
from contextlib import contextmanager
from unittest.mock import patch

ISOLATE = """unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh"""
# The kernel puts these, unconnected, in every namespace once their modules are loaded.
_PLACEHOLDERS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}


def has_only_loopback():
    return {name for _, name in socket.if_nameindex()} - _PLACEHOLDERS == {"lo"}


@contextmanager
def local_cluster():
    if not has_only_loopback():
        raise SystemExit(f"Ray is started only where there is no network but loopback. Run under: {ISOLATE}")
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    import ray

    with tempfile.TemporaryDirectory(dir="/tmp") as logs, patch("ray._private.node.Node.start_api_server"):
        ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, _temp_dir=logs)
        try:
            yield
        finally:
            ray.shutdown()
