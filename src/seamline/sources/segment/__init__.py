"""Cut long recordings into clips: in pauses, and where the voice changes."""
