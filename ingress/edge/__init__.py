"""The edge's PostgreSQL database. Import its modules only where [edge] is set, since psycopg is optional."""
