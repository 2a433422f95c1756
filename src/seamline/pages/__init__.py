"""The web pages: report, rating and scan."""
