"""Data sets, rendering, learning and evaluation."""
