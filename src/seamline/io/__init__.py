"""Files, users' tables, canonical JSON and terminal output."""
