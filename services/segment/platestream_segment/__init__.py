"""Plate crops to glyphs."""
