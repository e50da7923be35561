"""Round after round: who leads, and what to try next."""
