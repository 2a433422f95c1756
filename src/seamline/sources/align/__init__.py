"""Cut recordings into clips along a known text, such as an audiobook and its book."""
