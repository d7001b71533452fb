"""The benchmark: `python -m tests.bench`."""


class Broken(Exception):
    """The system lost, repeated or refused something, so the run has no score."""
