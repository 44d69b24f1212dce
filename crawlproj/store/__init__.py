"""The store: its databases, migrations and writing thread, and the `urls` table with its copies."""
