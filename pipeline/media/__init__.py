"""Photo files: finding them, decoding them, and reading their tags and companions."""
