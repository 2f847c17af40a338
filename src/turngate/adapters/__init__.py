"""One module for each agent framework. Each needs its own extra, and uses only turngate's public API."""
