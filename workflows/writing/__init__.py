"""What changes a collection's photos: `index`, `prune`, `relocate` and `verify`."""
