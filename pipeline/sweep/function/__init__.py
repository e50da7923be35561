"""The task of a user's own function, with or without rows of data."""
