"""The small interpreter that starts commands, since a library must not fork a host with threads and gigabytes.

What runs in it imports only modules that load in well under a millisecond.
"""
