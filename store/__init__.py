"""SQLite: migrations, named queries and records. The only place with SQL."""
