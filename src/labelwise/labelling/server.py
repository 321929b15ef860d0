"""Serving a session on the loopback address, until it ends in a trained tagger."""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, Queue

import uvicorn

from labelwise.errors import LabelwiseError
from labelwise.labelling.routes import application
from labelwise.labelling.session import Json, Session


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
        self._wishes: Queue[Future[Json]] = Queue()
        self._one_wish = threading.Lock()
        config = uvicorn.Config(
            application(session, token, self._finish),
            log_config=None,
            access_log=False,
            lifespan="off",
            loop="asyncio",  # Or these two would depend on what else is installed.
            http="h11",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        self._uvicorn = uvicorn.Server(config)

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._uvicorn.run, args=([self._listener],), daemon=True)
        with self._session.running():
            thread.start()
            try:
                yield
            finally:
                self._uvicorn.should_exit = True
                thread.join()

    def until_finished(self, train: Callable[[], Json]) -> None:
        """If the training is refused, the page is told why and the labelling goes on."""
        while True:
            with suppress(Empty):
                wish = self._wishes.get(timeout=1)  # Windows delivers Ctrl-C only between waits.
                try:
                    with self._session.finishing():
                        return wish.set_result(train())
                except LabelwiseError as error:
                    wish.set_exception(error)
                finally:
                    if not wish.done():
                        wish.set_exception(LabelwiseError("The training was stopped. The answers are saved."))

    def _finish(self) -> Json:
        if not self._one_wish.acquire(blocking=False):
            raise LabelwiseError("The tagger is being trained already.")
        wish: Future[Json] = Future()
        self._wishes.put(wish)
        try:
            return wish.result()
        except LabelwiseError:
            self._one_wish.release()
            raise
