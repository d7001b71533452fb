"""The settings files: their keys, and reading them while they may change."""
