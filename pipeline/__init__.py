"""The stages between photo files and a searchable collection, and its store. All of it is private."""

from photolode.core.windows import allow_long_paths

__all__: list[str] = []

allow_long_paths()  # here, so that it holds in every process that opens photos
