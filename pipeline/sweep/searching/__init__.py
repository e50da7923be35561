"""Round after round: what the trials so far show, and what to try next."""
