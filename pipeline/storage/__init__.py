"""A collection's folder: schema, migrations, commits and caches. All SQL is here."""
