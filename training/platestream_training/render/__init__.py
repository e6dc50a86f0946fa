"""Synthetic plates, look-alikes that are no plates, and what a camera does to both."""
