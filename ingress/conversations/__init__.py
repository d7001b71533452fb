"""What is kept of a conversation outside the inbox: history and files, and their erasure."""
