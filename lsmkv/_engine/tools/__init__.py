"""What looks at a database from outside: check, repair, backup, dump, explain and stats."""
