"""The page's requests. None names a file: a source is known by its row."""

import json
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route

from radiosift.errors import InputError
from radiosift.io.data_urls import picture_bytes
from radiosift.io.tables.verdicts import ACCEPT, HIGHEST_SCORE, REJECT, Verdict
from radiosift.ranking.learning import REVIEW_SCALE
from radiosift.ranking.painting import thumbnail
from radiosift.review.previews import preview
from radiosift.review.session import ORDERS, Session
from radiosift.review.verdict_store import ConflictError

# Each class, under its key.
_IMAGE_CLASSES = {"c": "compact", "f": "FRI", "g": "FRII", "b": "bent"}
_LINE_CLASSES = {"c": "compact", "d": "disc", "t": "tidal", "b": "blend"}
_ASSETS = Path(__file__).parent / "assets"
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_UPCOMING, _THUMBNAIL_SIDE, _LONGEST_TEXT = 12, 96, 64
_INTERESTING = 4

Fields = dict[str, Any]


def application(session: Session, token: str) -> Starlette:
    collection = session.collection
    classes = _IMAGE_CLASSES if collection.cubelets is None else _LINE_CLASSES
    assets = {path.name: (path.read_bytes(), _MEDIA[path.suffix]) for path in _ASSETS.glob("*.*")}

    @lru_cache(1024)
    def small(row: int) -> bytes:
        return picture_bytes(thumbnail(collection, row, _THUMBNAIL_SIDE))

    def checked(row: object) -> int:
        if type(row) is not int or not 0 <= row < len(collection):
            raise HTTPException(404, "There is no such source.")
        return row

    def asset(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in assets:
            raise HTTPException(404)
        return Response(assets[name][0], media_type=assets[name][1])

    def about(_: Request) -> Response:
        name, rated = session.verdict_store.path.parent.name, session.probability is not None
        fields = {"name": name, "classes": classes, "notes": session.notes, "rated": rated}
        return _json(fields)

    def source(request: Request) -> Response:
        return _json(preview(collection, checked(request.path_params["row"])))

    def picture(request: Request) -> Response:
        return Response(small(checked(request.path_params["row"])), media_type="image/png")

    def upcoming(sent: Fields) -> Response:
        order, tab = sent.get("order", "teaching"), sent.get("tab", "")
        skipped = sent.get("skipped", [])
        if order not in ORDERS or type(skipped) is not list or not _is_text(tab):
            raise HTTPException(400, "Send an order, a list of skipped rows and the tab's name.")
        like, skipped = checked(sent.get("like", 0)), list(map(checked, skipped))
        return _state(
            session, session.upcoming(order, _UPCOMING, skipped=skipped, like=like, tab=tab)
        )

    def verdict(sent: Fields) -> Response:
        row, new, old = checked(sent.get("row")), sent.get("new"), sent.get("old")
        if not (type(new) is type(old) is dict and new.keys() == old.keys() and _is_verdict(new)):
            raise HTTPException(400, "Send the new and old values of verdict, kind or score.")
        try:
            session.judge(row, new, old)
        except ConflictError:
            return _state(session, [row], 409)
        return _state(session, [row])

    routes = [
        Route("/", asset),
        Route("/about", about),
        Route("/source/{row:int}", source),
        Route("/thumbnail/{row:int}", picture),
        Route("/upcoming", _posted(upcoming), methods=["POST"]),
        Route("/verdict", _posted(verdict), methods=["POST"]),
        Route("/{name}", asset),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _posted(handle: Callable[[Fields], Response]) -> Callable:
    async def endpoint(request: Request) -> Response:
        try:
            sent = await request.json()
        except (ValueError, RecursionError):
            sent = None
        if type(sent) is not dict:
            raise HTTPException(400, "Send a JSON object.")
        try:
            return await run_in_threadpool(handle, sent)
        except (InputError, OSError) as error:
            raise HTTPException(500, str(error)) from None

    return endpoint


def _is_text(value: object) -> bool:
    return type(value) is str and len(value) <= _LONGEST_TEXT and value.isprintable()


def _is_verdict(fields: Fields) -> bool:
    """Any plain word may be a class, so that undo can restore one that was typed into the table."""
    kind, score = fields.get("kind", ""), fields.get("score", 0)
    return (
        set() < fields.keys() <= {"verdict", "kind", "score"}
        and fields.get("verdict", "") in ("", ACCEPT, REJECT)
        and (kind == "" or (_is_text(kind) and kind[0].isalnum()))
        and type(score) is int
        and 0 <= score <= HIGHEST_SCORE
    )


def _json(fields: Fields, status: int = 200) -> Response:
    # Escaped to ASCII, since a folder's name need not be valid Unicode.
    return Response(json.dumps(fields), status, media_type=JSONResponse.media_type)


def _standing(session: Session, row: int) -> Fields:
    """What has been said of a source, and what the ranking makes of it."""
    catalogue, posterior = session.collection.cutouts.catalogue, session.posterior
    said = session.verdict_store.by_row.get(row, Verdict())
    return {
        "row": row,
        "title": session.collection.title(row),
        "name": str(catalogue["name"][row]) if catalogue and "name" in catalogue.colnames else "",
        "said": {"verdict": said.verdict, "kind": said.kind, "score": said.score},
        "unusual": float(session.space.unusual[row]),
        "expected": float(posterior.expected[row].clip(*REVIEW_SCALE))
        if posterior.examples
        else None,
    }


def _state(session: Session, rows: list[int], status: int = 200) -> Response:
    verdicts, sources = session.verdict_store.by_row, [_standing(session, row) for row in rows]
    said = Counter(each.verdict for each in verdicts.values())
    counts = {
        "sources": len(session.collection),
        "judged": len(verdicts),
        "accepted": said[ACCEPT],
        "rejected": said[REJECT],
        "interesting": sum(each.interest >= _INTERESTING for each in verdicts.values()),
    }
    return _json({"sources": sources, "counts": counts}, status)
