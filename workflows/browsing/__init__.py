"""What only the web app asks of a collection: lists, pictures, matches, the map and downloads."""
