"""What the tasks that run our own solvers have in common."""
