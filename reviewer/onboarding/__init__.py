"""`reviewer init` and `reviewer doctor`: the files that set a repository up, and the checks on them."""
