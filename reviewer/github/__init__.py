"""GitHub's API. Nothing here knows of reviews."""
