"""An object that lives in a child process, where it may import MLflow and block on a network."""

import gc
import os
import pickle
import pkgutil
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_FIXED = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # else fetched from the internet
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
_NEW_GROUP_ON_WINDOWS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # it has no sessions


class TrackingError(Exception):
    """The store cannot be reached, read or written."""


class SchemaError(TrackingError):
    """The store's tables are of another version. The message is ours, and names the remedy."""


class Worker:
    """Builds `target(*args)` in a child process, and forwards method calls to it.

    The child ends as soon as this process does, even after `kill -9`. Arguments travel through
    a pipe, so a password never shows in the list of processes. `multiprocessing` would run
    the caller's script again in the child. Its pools, like loky's, pass Ctrl-C on to a busy child
    and let it outlive a killed parent.
    """

    def __init__(self, target: str, *args: object, cwd: Path | None = None) -> None:
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as w; w._answer_calls()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=cwd,
            env={**os.environ, **_FIXED, "PYTHONPATH": search_path},
            # Ctrl-C must not reach the child, which still has to mark the run as killed.
            start_new_session=True,
            creationflags=_NEW_GROUP_ON_WINDOWS,
        )
        try:
            self._call(target, *args)
        except BaseException:
            self.close()
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *args: self._call(method, *args)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _call(self, method: str, *args: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(pickle.dumps((method, args)))
            self._process.stdin.flush()
            error, result = pickle.load(self._process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            raise TrackingError("the MLflow process ended unexpectedly") from None
        if error:
            raise error
        return result


def _answer_calls() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies
    # On Windows, loading a library such as NumPy's waits for any read of the standard input.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    instance = None
    while True:
        name, args = calls.get()
        reply: tuple[TrackingError | None, object] = (None, None)
        try:
            if instance is None:
                gc.disable()  # importing makes many objects and little garbage
                instance = pkgutil.resolve_name(name)(*args)
                gc.freeze()
                gc.enable()
            else:
                reply = (None, getattr(instance, name)(*args))
        except TrackingError as error:
            reply = (error, None)
        except Exception as error:  # unpickling it could import MLflow
            reply = (TrackingError(_cause(error)), None)
        replies.write(pickle.dumps(reply))
        replies.flush()


def _cause(error: BaseException) -> str:
    """The error's text, or that of a network error behind it, such as "Connection refused"."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, ConnectionError | TimeoutError):
            return inner.strerror or str(inner)
        inner = inner.__cause__ or inner.__context__
    return str(error) or type(error).__name__
