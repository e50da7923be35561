"""The version of a SQL store's tables. It runs in a `Worker`.

MLflow migrates an older store as it opens it, and the MLflow that made the store then refuses it.
So every store is checked here first.
"""

import mlflow
import sqlalchemy
from alembic.script import ScriptDirectory
from mlflow.store.db import utils

from pipeline.tracking.address import Address
from pipeline.tracking.worker import SchemaError


class Schema:
    def __init__(self, address: Address) -> None:
        self._engine = utils.create_sqlalchemy_engine(address.uri)
        self._missing = address.file is not None and not address.file.exists()

    def is_older(self) -> bool:
        """Than the installed MLflow's. Refuses one that this MLflow cannot even migrate."""
        found = utils._get_schema_version(self._engine)
        if found is None or not sqlalchemy.inspect(self._engine).has_table("experiments"):
            raise SchemaError("it holds tables that are not MLflow's. Name an empty database")
        scripts = ScriptDirectory.from_config(utils._get_alembic_config(""))
        if found not in {script.revision for script in scripts.walk_revisions()}:
            raise SchemaError(
                f"it was written by a newer MLflow than the installed {mlflow.__version__}, and is "
                "left as it is. Run `pip install --upgrade mlflow`"
            )
        return found != scripts.get_current_head() or not utils._all_tables_exist(self._engine)

    def check(self, may_create: bool) -> None:
        if self._missing or utils._is_empty_database(self._engine):
            if not may_create:
                raise SchemaError("there is no MLflow store there")
        elif self.is_older():
            raise SchemaError(
                f"its schema is older than MLflow {mlflow.__version__}'s, and is left as it is. "
                "Name a server in front of it as tracking.uri. Or back it up and run "
                "`mlflow db upgrade URI`, after which older MLflow versions refuse it"
            )

    def migrate(self) -> None:
        utils._upgrade_db(self._engine)
