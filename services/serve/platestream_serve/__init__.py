"""The store, the notifier, the HTTP API and the console."""
