"""The `duduclaw` command: parse, call, print."""
