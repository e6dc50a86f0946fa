"""Stages as workers on Redis Streams. Nothing outside this package speaks to Redis."""
