"""Pure data and decisions. Nothing here touches the disk, the network or a process."""
