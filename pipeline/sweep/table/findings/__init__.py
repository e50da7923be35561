"""What a sweep over a table adds to its conclusion: test scores, models and sentences."""
