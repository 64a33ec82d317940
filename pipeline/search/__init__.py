"""Rank a snapshot's photos for a query: shortlist, verify, fuse and diffuse."""
