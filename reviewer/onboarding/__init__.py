"""The first five minutes: the files that set a repository up, and what reviewing it would cost."""
