"""The scheduler's periodic tasks. Each is one pass, which looks before it takes the write lock."""
