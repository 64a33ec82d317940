"""A collection's contents in the forms that other programs read."""
