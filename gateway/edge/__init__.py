"""The edge: its webhook, and the process on a host that takes events from it. Both need psycopg."""
