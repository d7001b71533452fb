"""The scheduler's periodic tasks.

Each takes the write lock only after a read has shown that there is work.
"""
