"""What the Action stores on a pull request, and how it is read back."""
