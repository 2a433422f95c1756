"""Write a release in the layouts that trainers read."""

RECORD = "seamline-export.json"  # also how a source tells an export from a corpus
RECORD_VERSION = 1
