"""What makes the files that the repository keeps, and sets up the tests."""
