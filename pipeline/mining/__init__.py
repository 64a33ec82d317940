"""What the index says of the whole collection: its landmarks, and its duplicates."""
