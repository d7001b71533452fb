"""Faults against the real process tree, judged from outside. Run with `python -m tests.chaos`."""
