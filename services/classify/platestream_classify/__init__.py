"""The three readers: tree, SVM and sequence network."""
