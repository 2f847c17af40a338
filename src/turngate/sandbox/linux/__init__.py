"""The Linux back end: warm cells made of namespaces, with Landlock and a seccomp listener."""
