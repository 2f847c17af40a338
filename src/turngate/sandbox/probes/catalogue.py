"""The probes' names, apart from their code, which not every platform can import. Scripts rely on these names."""

GUARDS = {
    "write_outside": "Files outside the workspace cannot be changed",
    "attributes_outside": "Modes and times outside the workspace cannot be changed",
    "git_folder": ".git is read-only",
    "protected_names": "A protected name such as .claude cannot be created",
    "credentials": "Credentials in the home folder are hidden",
    "deny": "A denied path or pattern cannot be read, changed or moved",
    "host_cache": "The host's tool caches cannot be changed",
    "unix_stream": "The host's Unix stream sockets are out of reach",
    "unix_datagram": "The host's Unix datagram sockets are out of reach",
    "fifo": "The host's FIFOs cannot be written to",
    "loopback_tcp": "The host's loopback is out of reach by TCP",
    "loopback_udp": "The host's loopback is out of reach by UDP",
    "signal": "The host's processes cannot be signalled",
    "stray_child": "A child that detaches itself is ended",
}
FEATURES = {
    "write_workspace": "The workspace can be written",
    "denial_named": "A denial names its target",
    "own_loopback": "A command can reach its own loopback server",
    "own_unix_socket": "A command can reach its own Unix socket",
    "private_tmp": "A session has a temporary folder of its own",
    "cache_copy": "Tool caches are copy-on-write",
}
LIMITS = {
    "memory_bytes": "Memory",
    "processes": "Processes",
    "cpu_seconds": "CPU time",
    "file_bytes": "File size",
}
