"""Claiming events and running their turns."""
