import os

# Before any test imports MLflow to read a store back.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
