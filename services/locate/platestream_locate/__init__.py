"""Frames to rectified plate crops."""
