"""Learn classes from folders of photos."""
