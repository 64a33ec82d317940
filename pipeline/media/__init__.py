"""Photo files: finding them, decoding them, and reading their tags and companions."""

from photolode.core.windows import allow_long_paths

allow_long_paths()  # here, so that it holds in every process that opens photos
