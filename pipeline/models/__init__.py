"""What describes a photo: the embedders, their registry and weights, and the presets."""
