"""A real `mlflow server` on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from pipeline.tracking.stores.database import open_database

# Without the cache, every request pays for a password hash that is slow on purpose.
_AUTH = """[mlflow]
default_permission = READ
database_uri = sqlite:///basic_auth.db
admin_username = admin
auth_cache_ttl_seconds = 600
"""


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen[bytes]

    @property
    def uri(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def kill(self) -> None:
        """As a crash would: at once, and all its processes."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def mlflow_server(folder: Path, port: int | None = None, password: str = "") -> Iterator[Server]:
    """A server that keeps its data in `folder`. The same folder and port bring it back.

    With a password, it asks for the login of `admin`.
    """
    port = port or free_port()
    open_database(folder).close()  # seconds faster than the server's own creation
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", f"--port={port}"]
    command += ["--host=127.0.0.1", "--backend-store-uri=sqlite:///mlflow.db"]
    environment = os.environ | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if password:
        command.append("--app-name=basic-auth")
        (folder / "auth.ini").write_text(_AUTH)
        environment |= {
            "MLFLOW_AUTH_CONFIG_PATH": "auth.ini",
            "MLFLOW_AUTH_ADMIN_PASSWORD": password,
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "k",
        }
    log = folder / "server.log"
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, process_group=0
        )
    server = Server(port, process)
    try:
        deadline = time.monotonic() + 120
        while not answers(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield server
    finally:
        server.kill()


@contextmanager
def proxy_for(server: Server, *lacking: str, port: int = 0) -> Iterator[str]:
    """The URI of a proxy for the server, which answers 404 where the path holds one of these."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if any(part in self.path for part in lacking):
                return self.send_error(404)
            with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                answer = connection.getresponse()
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = do_PUT = do_PATCH = forward

    with ThreadingHTTPServer(("127.0.0.1", port), Proxy) as proxy:
        Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
