"""What a review will do and cost, decided before any model call."""
