"""MLflow's web application on loopback, in one process. It runs in a `Worker`.

`mlflow server` imports MLflow twice, in two processes, and binds its port only seconds later.
"""

import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import flask
import uvicorn
from mlflow.server import app, constants, handlers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pipeline.tracking.address import Address

_HOST = "127.0.0.1"
_PORTS_TRIED = 20
_ASSISTANT = "/ajax-api/3.0/mlflow/assistant"
_SCRIPT = b"<script>%s</script>" % Path(__file__).with_name("keep.js").read_bytes()


class Server:
    def __init__(self, address: Address, artifact_root: str, port: int) -> None:
        uri = address.uri
        os.environ["MLFLOW_TRACKING_URI"] = uri
        os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = uri
        os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifact_root
        handlers.initialize_backend_stores(uri, uri, artifact_root)
        self._socket = _listen(port)
        server = uvicorn.Server(uvicorn.Config(_without_assistant(), access_log=False))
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


def _without_assistant() -> ASGIApp:
    """MLflow's chat assistant has no switch. It opens over a quarter of the page, and would hand
    runs to whichever language model it finds on the machine.
    """
    from mlflow.server.fastapi_app import app as whole  # reads the environment as it is imported

    @app.after_request
    def add_script(response: flask.Response) -> flask.Response:
        if flask.request.path == "/" and response.status_code == 200:
            response.direct_passthrough = False
            response.set_data(response.get_data().replace(b"<head>", b"<head>" + _SCRIPT))
        return response

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        off = JSONResponse({"detail": "`etasweep ui` runs without the assistant."}, 404)
        await (off if scope.get("path", "").startswith(_ASSISTANT) else whole)(scope, receive, send)

    return application


def _listen(port: int) -> socket.socket:
    """On this port or the next free one."""
    for candidate in range(port, min(port + _PORTS_TRIED, 65536)):
        with suppress(OSError):
            return socket.create_server((_HOST, candidate))
    return socket.create_server((_HOST, 0))
