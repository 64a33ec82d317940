"""The stages between photo files and a searchable collection, and its store. All of it is private."""

__all__: list[str] = []
