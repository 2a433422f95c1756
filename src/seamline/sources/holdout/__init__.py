"""Keep the audio and the sentences of a benchmark out of a dataset."""
