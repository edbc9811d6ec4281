"""Let in only the browser tab that has the printed address."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since an SSH tunnel may use another. A name that an attacker points here is refused.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")
_LARGEST_REQUEST_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is the first part of every path. A cookie would go to every port of this host."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        app = PlainTextResponse(*refusal) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, path: str) -> tuple[str, int] | None:
        host, given = headers.get("host", ""), path.removeprefix("/").partition("/")[0]
        if not _OWN_HOST.fullmatch(host):
            return "This page answers only at 127.0.0.1 or localhost.", 403
        embedded = headers.get("sec-fetch-mode", "navigate") != "navigate"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (
            embedded and headers.get("sec-fetch-site") not in (None, "same-origin")
        ):
            return "Other sites may not use this page.", 403
        if not secrets.compare_digest(given.encode(errors="replace"), self._token):
            return "Open the address that `radiosift review` printed. It is new each time.", 403
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or int(length) > _LARGEST_REQUEST_BYTES:
            return "A request must state its length, which is at most 1 MiB.", 413
        return None
