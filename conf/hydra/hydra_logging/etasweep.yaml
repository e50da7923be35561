# Shows what other sweepers say, such as Optuna's best parameters. The default also shows Dask's log.
version: 1
disable_existing_loggers: false
root: {}
handlers:
  out: {class: logging.StreamHandler, stream: "ext://sys.stdout"}
loggers:
  hydra_plugins: {level: INFO, handlers: [out]}
