"""Glyph databases, the decision tree and the SVM. Needs no PyTorch."""
