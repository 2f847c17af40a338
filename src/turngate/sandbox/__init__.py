"""Mechanism only: an attempt goes in, a process and what it was refused come out."""
