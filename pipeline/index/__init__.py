"""What a search reads: the word index, the vector sets and the match graph, as one snapshot."""
