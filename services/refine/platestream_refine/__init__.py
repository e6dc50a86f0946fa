"""The readers' answers to one result."""
