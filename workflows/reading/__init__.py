"""What every reader of a collection does: take the last commit, describe a picture, search."""
