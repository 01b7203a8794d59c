"""One reader for each review bot's format."""
