"""One module for each row of the phase table."""
