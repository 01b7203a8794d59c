"""One module per `reviewer` command."""
