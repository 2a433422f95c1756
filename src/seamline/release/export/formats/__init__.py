"""One module for each layout. Each registers its class in `FORMATS`."""
