"""Train voice heads on a release."""
