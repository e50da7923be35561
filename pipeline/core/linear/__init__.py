"""The linear model as a `Problem`, with the faster routes that it alone allows."""
