"""The reads of many frames to one pass per vehicle."""
