"""From a `Table` to features and a target, as learnt from the training rows."""
