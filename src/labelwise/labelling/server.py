"""Serving a session on the loopback address."""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from labelwise.errors import LabelwiseError
from labelwise.labelling.routes import application
from labelwise.labelling.session import Session


def listen(port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        cause = (
            os.strerror(error.errno)
            if isinstance(error, OSError) and error.errno
            else "there is no such port"
        )
        raise LabelwiseError(f"Cannot listen on --port {port}: {cause}. Choose another, or none.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply would wait 40 ms.
    return listener


class Server:
    """It answers from other threads, so that the caller's can train and take Ctrl-C."""

    def __init__(self, session: Session, listener: socket.socket) -> None:
        token = secrets.token_urlsafe(24)
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        self._session, self._listener = session, listener
        config = uvicorn.Config(
            application(session, token),
            log_config=None,
            access_log=False,
            lifespan="off",
            loop="asyncio",  # Or these two would depend on what else is installed.
            http="h11",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
            timeout_keep_alive=600,  # Loading a network can stall it past the usual 5 s, and drop a request.
        )
        self._uvicorn = uvicorn.Server(config)

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._uvicorn.run, args=([self._listener],), daemon=True)
        thread.start()
        try:
            with self._session.running():
                yield
        finally:
            self._uvicorn.should_exit = True
            thread.join()
