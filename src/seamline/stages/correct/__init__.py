"""`corrections`: apply them, and record them in the release."""
