"""The chaos run for two edges, two hosts and a replicated PostgreSQL: python -m tests.chaos.failover"""
