"""The database, and every SQL statement. Callers own the connection and the transaction."""
