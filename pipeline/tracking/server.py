"""MLflow's web application on loopback, in one process. It runs in a `Worker`.

`mlflow server` imports MLflow twice, in two processes, and binds its port only seconds later.
"""

import os
import socket
import threading
import time
from contextlib import suppress

import uvicorn
from mlflow.server import constants, handlers

_HOST = "127.0.0.1"
_PORTS_TRIED = 20


class Server:
    def __init__(self, uri: str, artifact_root: str, port: int) -> None:
        os.environ["MLFLOW_TRACKING_URI"] = uri
        os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = uri
        os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifact_root
        handlers.initialize_backend_stores(uri, uri, artifact_root)
        self._socket = _listen(port)
        server = uvicorn.Server(uvicorn.Config("mlflow.server.fastapi_app:app", access_log=False))
        server.config.load()
        self._thread = threading.Thread(target=server.run, args=([self._socket],), daemon=True)
        self._thread.start()
        while not server.started:
            if not self._thread.is_alive():
                raise RuntimeError("the web server did not start")
            time.sleep(0.02)

    def url(self) -> str:
        return f"http://{_HOST}:{self._socket.getsockname()[1]}"

    def wait(self) -> None:
        self._thread.join()


def _listen(port: int) -> socket.socket:
    """On this port or the next free one."""
    for candidate in range(port, min(port + _PORTS_TRIED, 65536)):
        with suppress(OSError):
            return socket.create_server((_HOST, candidate))
    return socket.create_server((_HOST, 0))
