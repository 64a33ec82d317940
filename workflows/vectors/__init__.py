"""The indexes and the clustering, for vectors that lie in files."""
