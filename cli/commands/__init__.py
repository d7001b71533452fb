"""One file for each command. A command parses its arguments, calls an operation and prints."""
