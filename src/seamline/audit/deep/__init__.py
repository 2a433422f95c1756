"""`verify --deep`: run the check that each component of the builder names."""
