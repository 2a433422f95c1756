"""How accurate, and how robust."""
