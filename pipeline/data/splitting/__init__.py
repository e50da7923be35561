"""Which rows train and which score, and the scaling and filling that each split learns."""
