"""The process tree, its signals, and the scheduler."""
