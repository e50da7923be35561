# One split of the training rows
fraction: 0.2
