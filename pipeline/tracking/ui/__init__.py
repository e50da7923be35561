"""The MLflow UI: serving it, and the saved view that it opens at."""
