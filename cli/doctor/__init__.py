"""The checks of `duduclaw doctor`. A check changes nothing, and runs no turn."""
