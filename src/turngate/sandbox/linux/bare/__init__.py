"""The cell for machines with no namespaces: Landlock lets a command only read, and the listener does the rest."""
