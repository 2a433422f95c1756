"""The page on which a maintainer hears a build's clips, and corrects them."""
