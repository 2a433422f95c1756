"""What the pages share: a loopback server, and the scripts and styles in assets/."""
