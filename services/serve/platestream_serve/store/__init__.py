"""The database: passes, pictures, lists and the audit log."""
