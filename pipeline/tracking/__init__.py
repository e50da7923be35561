"""A sweep's record to MLflow, and back. See docs/mlflow.md.

MLflow itself is imported only in a child process (`worker`). That keeps its import time, its
global state and its environment variables out of the user's process.
"""
