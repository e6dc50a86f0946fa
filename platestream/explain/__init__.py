"""The page that shows every step from a photo to its result."""
