"""Creates the service's table. It needs no engine."""

import sqlite3
from pathlib import Path

with sqlite3.connect(Path.home() / "embeddings.db") as database:
    database.execute("create table if not exists embeddings (vector)")
print("The database is ready.")
