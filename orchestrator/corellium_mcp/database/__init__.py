"""The database of runs, tokens, artifacts and the audit chain: SQLite, or PostgreSQL for several replicas."""
