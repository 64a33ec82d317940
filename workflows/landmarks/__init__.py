"""Landmarks and duplicates: mine, name, identify, locate and reconstruct."""
