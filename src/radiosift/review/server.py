"""Serve a review on the loopback interface."""

import os
import secrets
import socket
from contextlib import closing
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from radiosift.errors import InputError
from radiosift.ranking.features import Progress
from radiosift.review.guard import Guard
from radiosift.review.reviewed_folder import ReviewedFolder
from radiosift.review.routes import application
from radiosift.review.session import Session

_LOOPBACK = "127.0.0.1"


class Server:
    """Ready at `url` once made; requests are answered while `run` runs."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        port: int = 0,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        # First, so that a busy port is known before the sources are read.
        self._socket = _listen(port)
        try:
            self._folder = ReviewedFolder(Path(folder), threads, progress)
        except BaseException:
            self._socket.close()
            raise
        token = secrets.token_urlsafe(24)
        self.url = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/{token}/"
        # An access log would hold the token.
        config = uvicorn.Config(
            Guard(application(self._folder, token), token),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
        )
        self._server = uvicorn.Server(config)

    @property
    def session(self) -> Session:
        return self._folder.session

    def stop(self) -> None:
        self._server.should_exit = True

    def run(self) -> None:
        """Until Ctrl-C, or until another thread calls `stop`."""
        # Learning goes on in the background, and must leave a core free to answer keys.
        with closing(self._folder), self._socket, threadpool_limits(1):
            self._server.run([self._socket])


def _listen(port: int) -> socket.socket:
    try:
        listening = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError):
        raise InputError(f"Cannot listen on port {port}. Choose another, or omit --port.") from None
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening
