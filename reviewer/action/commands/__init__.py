"""The `/reviewer` commands in a pull request's comments."""
