"""The task of a training loop: the user's code takes the steps, and yields a score each epoch."""
