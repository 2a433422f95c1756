"""The stages between ingest and the writer. Each owns its fields, its deep check and its frozen state."""
