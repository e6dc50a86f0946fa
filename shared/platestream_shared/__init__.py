"""Messages, configuration, the worker runtime and metrics."""
