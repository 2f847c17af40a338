"""Tries a sandbox on throwaway files and sockets, and judges it by what happens to them."""
