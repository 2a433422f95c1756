"""Plots as plain SVG. The reader's fonts draw the text, so it may be in any script."""
