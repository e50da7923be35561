# Log every trial to MLflow
uri: null # null: MLFLOW_TRACKING_URI if it is set, else mlflow.db in output_dir
experiment: null # null: MLFLOW_EXPERIMENT_NAME if it is set, else etasweep
