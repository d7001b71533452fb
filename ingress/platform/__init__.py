"""What every part needs from the host: the home, clocks, logs, HTTP, SQLite and translations."""
