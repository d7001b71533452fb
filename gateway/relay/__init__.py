"""Receiving webhooks through a relay, for a host with no public address."""
