"""Bring the index up to date: plan what has changed, then ingest, train, encode and match."""
