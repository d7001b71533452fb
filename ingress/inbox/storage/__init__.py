"""How the inbox is stored: the connection, group commit, the write lock and the schema."""
