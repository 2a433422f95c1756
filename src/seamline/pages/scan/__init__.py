"""The page that shows a scan."""
