"""Reading from and publishing to GitHub."""
