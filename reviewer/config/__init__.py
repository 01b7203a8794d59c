"""The repository's configuration, `.github/reviewer.yml`."""
