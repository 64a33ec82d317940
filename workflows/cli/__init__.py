"""The `photolode` command. Each subcommand parses, calls `Collection` and prints."""
