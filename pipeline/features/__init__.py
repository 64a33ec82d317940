"""Local features: SIFT, the form in which they are kept, and geometric verification."""
