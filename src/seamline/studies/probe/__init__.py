"""Does a language model use delivery cues? A test with controls that can say no."""

from seamline.studies.probe.run import probe

__all__ = ["probe"]
