# The first grid only
rounds: 0
