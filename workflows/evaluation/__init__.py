"""Read a user's ground truth, and score a collection on it."""
