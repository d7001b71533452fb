"""What `duduclaw doctor` looks at. A check changes nothing, and runs no turn."""
