"""The scheduler's duties. Each is one pass, which looks before it takes the write lock."""
