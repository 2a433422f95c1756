"""One interface to the files of a source or a release, wherever they lie."""

from seamline.io.files.file import File, LocalFile
from seamline.io.files.listing import is_audio, is_release, loose_name
from seamline.io.files.tree import FileTree

__all__ = ["File", "FileTree", "LocalFile", "is_audio", "is_release", "loose_name"]
