"""Verdicts on disk, and the server that takes them. Each test talks only to its own server."""

import http.client
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import QTable
from catalogues import read_verdicts
from hypothesis import given
from hypothesis import strategies as st
from oddities import kinds, write_cutouts
from skies import positions

import radiosift
from radiosift import InputError
from radiosift.cli import main
from radiosift.evaluate.labels import open_labelled
from radiosift.evaluate.validation import compare
from radiosift.io.results import VERDICTS_FILE
from radiosift.io.tables.verdict_places import match_verdicts, place_verdict
from radiosift.io.tables.verdicts import HEADER, Verdict
from radiosift.ranking.collection import Collection
from radiosift.review.server import Server
from radiosift.review.session import Session
from radiosift.review.verdict_store import ConflictError, VerdictStore


@pytest.fixture
def cutouts(tmp_path):
    return write_cutouts(tmp_path / "cutouts", double=10, point=10, ring=10)


@contextmanager
def serving(folder):
    """Gives a function that sends a request, and returns the status and the body."""
    server = Server(folder, threads=1)
    thread, address = threading.Thread(target=server.run), urlsplit(server.url)
    assert address.hostname == "127.0.0.1"

    def send(path, sent=None, prefix=address.path, **headers):
        body = sent if sent is None or isinstance(sent, bytes) else json.dumps(sent)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
            connection.request("GET" if sent is None else "POST", prefix + path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    thread.start()
    try:
        yield send
    finally:
        server.stop()
        thread.join()


def scoring(row, score, old=0):
    return {"row": row, "new": {"score": score}, "old": {"score": old}}


def test_only_the_printed_address_from_the_page_itself_gets_in(cutouts):
    with serving(cutouts) as send:
        for path, sent in (("", None), ("source/0", None), ("verdict", scoring(0, 5))):
            for options in (
                {"prefix": "/"},
                {"prefix": "/wrong/"},
                {"prefix": "/%C3%A9/"},
                {"Host": "example.test"},
                {"Host": "127.0.0.1.example.test"},
                {"Origin": "http://example.test"},
                {"Origin": "http://127.0.0.1:1"},
                {"Origin": "null"},
                {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Mode": "no-cors"},
            ):
                assert send(path, sent, **options)[0] == 403
        assert not (cutouts / VERDICTS_FILE).exists()
        tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert send("verdict", scoring(0, 5), **tunnel)[0] == 200


def test_no_file_is_served(cutouts, tmp_path):
    secret = write_cutouts(tmp_path / "private", point=1) / "point000.fits"
    (cutouts / "link.fits").symlink_to(secret)
    (cutouts / "folder").symlink_to(secret.parent)
    with serving(cutouts) as send:
        for path in ("point000.fits", "../private/point000.fits", "..%2Froutes.py", "source/30"):
            assert send(path)[0] == 404
        assert "Left out 1" in json.loads(send("about")[1])["notes"][0]


def test_bad_requests_change_nothing(cutouts):
    bad = [b"{", b"[]", b"\xff", scoring(0, 6), scoring(0, True), scoring(-1, 3), scoring("0", 3)]
    for new in ({}, {"file": "x"}, {"verdict": "maybe"}, {"kind": "=1+1"}, {"kind": "a\nb"}, []):
        bad.append({"row": 0, "new": new, "old": new})
    with serving(cutouts) as send:
        assert {send("verdict", sent)[0] for sent in bad} == {400, 404}
        assert send("upcoming", {"order": "backwards"})[0] == 400
        assert send("verdict", b"", Content_Length=str(2**21))[0] == 413
    assert not (cutouts / VERDICTS_FILE).exists()


def test_two_servers_and_many_tabs_lose_nothing(cutouts):
    with serving(cutouts) as one, serving(cutouts) as other, ThreadPoolExecutor(4) as pool:
        accepting = [
            {"row": row, "new": {"verdict": "accept"}, "old": {"verdict": ""}} for row in range(10)
        ]
        sent = [pool.submit(other, "verdict", each) for each in accepting]
        assert all(one("verdict", scoring(row, 1 + row % 5))[0] == 200 for row in range(10))
        assert {each.result()[0] for each in sent} == {200}
        status, body = other("verdict", scoring(3, 1))
        assert (status, json.loads(body)["sources"][0]["said"]["score"]) == (409, 4)
    found = {each.file[-8:-5]: (each.verdict, each.score) for each in read_verdicts(cutouts)}
    assert found == {f"{row:03}": ("accept", 1 + row % 5) for row in range(10)}


def test_a_verdict_that_cannot_be_written_is_not_confirmed(cutouts, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with serving(cutouts) as send:
        assert send("verdict", scoring(0, 5))[0] == 200
        monkeypatch.setattr(os, "fsync", full)
        status, body = send("verdict", scoring(1, 5))
        assert (status, b"No space" in body) == (500, True)
        assert json.loads(send("upcoming", {"order": "judged"})[1])["counts"]["judged"] == 1
    assert len(read_verdicts(cutouts)) == 1


def test_review_learns_and_rank_reads_its_verdicts(cutouts, tmp_path):
    with closing(Session.open(cutouts)) as session:
        seen = []
        for _ in range(14):
            (row,) = session.upcoming("teaching", 1, patience_s=None)
            seen += kinds([session.collection.cutouts.names[row]])
            session.judge(row, {"score": 5 if seen[-1] == "double" else 1}, {"score": 0})
        assert seen[0] == "ring"
        # Without learning, the ten rings would come first.
        assert seen.count("double") >= 7
        first, second = (session.upcoming("unusual", 1, tab=tab) for tab in "ab")
        assert first != second == session.upcoming("unusual", 1, skipped=first, tab="b")
    moved = shutil.move(cutouts, tmp_path / "moved")
    assert kinds(radiosift.rank(moved, labels=moved).table["file"][:10]) == ["double"] * 10


def test_verdicts_follow_their_sources_when_ids_change(small_file, small_result, tmp_path):
    folder, before = tmp_path / "out", positions(small_result.catalogue)
    small_result.write(folder, products="catalogue")
    with closing(Session.open(folder)) as session:
        for row in range(len(before)):
            new = {"verdict": "reject" if row == 1 else "accept", "kind": f"was{row}"}
            session.judge(row, new, {"verdict": "", "kind": ""})
    labelled = open_labelled(folder)
    np.testing.assert_allclose(labelled.xyz, np.delete(before, 1, 0), atol=0.01)
    np.testing.assert_allclose(labelled.rejected, before[1:2], atol=0.01)

    # Another file, with other pixels, that holds only part of the sky.
    with fits.open(small_file) as (hdu,):
        hdu.header["CRPIX1"] -= 81
        fits.writeto(tmp_path / "part.fits", hdu.data[:, :, 81:], hdu.header)
    assert main(["find", str(tmp_path / "part.fits"), "-o", str(folder), "--overwrite"]) == 0
    with closing(Session.open(folder)) as session:
        after = positions(session.collection.cutouts.catalogue) + np.array([81, 0, 0])
        followed = {row: int(each.kind[3:]) for row, each in session.verdict_store.by_row.items()}
        assert len(followed) >= np.sum(before[:, 0] > 90) - 1 > 1
        assert any(row != was for row, was in followed.items())
        moves = np.abs(after[list(followed)] - before[list(followed.values())])
        assert np.all(moves < [3, 3, 25])
        session.judge(next(iter(followed)), {"score": 4}, {"score": 0})
    small_result.write(folder, products="catalogue", overwrite=True)
    with closing(Session.open(folder)) as session:
        assert {row: each.kind for row, each in session.verdict_store.by_row.items()} == {
            row: f"was{row}" for row in range(len(before))
        }


def test_a_neighbour_does_not_inherit_a_verdict(small_result):
    catalogue, cube = small_result.catalogue[:1].copy(), small_result.cube
    verdict = place_verdict(catalogue, 0, cube)
    assert match_verdicts([verdict, verdict], catalogue, cube).tolist() == [-1, 0]
    catalogue["x_max"] += 500
    for axis, step in (("x", 20), ("z", 60)):
        moved = catalogue.copy()
        moved[axis] += step
        assert match_verdicts([verdict], moved, cube).tolist() == [-1]


_NAMES = st.text(st.characters(exclude_characters="/"), max_size=8).filter(str.isprintable)


@given(_NAMES, st.floats(-90, 90), st.integers(0, 5))
def test_any_verdict_reads_back(tmp_path_factory, name, dec, score):
    folder = tmp_path_factory.getbasetemp().resolve()
    verdict = Verdict(time="2027", file=f"{folder}/{name}x.png", dec=dec, score=score, kind="FRI")
    (folder / VERDICTS_FILE).write_text(HEADER + verdict.line(folder), encoding="utf-8")
    assert repr(read_verdicts(folder)) == repr([verdict])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version: 1", "format_version: 2", "newer radiosift"),
        (",accept,", ",yes,", "accept or reject"),
        (",,3\n", ",,9\n", "from 1 to 5"),
        (",,3\n", "\n", "cannot be read"),
    ],
)
def test_a_table_that_is_not_understood_is_left_alone(cutouts, old, new, message, capsys):
    verdict = Verdict(file=str(cutouts / "ring000.fits"), verdict="accept", score=3)
    text = (HEADER + verdict.line(cutouts)).replace(old, new)
    (cutouts / VERDICTS_FILE).write_text(text)
    assert main(["review", str(cutouts)]) == 1
    assert message in capsys.readouterr().err
    assert (cutouts / VERDICTS_FILE).read_text() == text


def test_edits_by_hand_are_kept(cutouts):
    verdict_store = VerdictStore(cutouts, Collection.open(cutouts))
    verdict_store.change(0, {"score": 2}, {"score": 0})
    table = QTable.read(verdict_store.path)
    table["score"][0] = 4
    table.write(verdict_store.path, overwrite=True)
    with pytest.raises(ConflictError):
        verdict_store.change(0, {"score": 0}, {"score": 2})
    verdict_store.change(1, {"score": 1}, {"score": 0})
    assert [each.score for each in read_verdicts(cutouts)] == [4, 1]
    table["note"] = "a ring?"
    table.write(verdict_store.path, overwrite=True)
    with pytest.raises(InputError, match="would erase"):
        verdict_store.change(2, {"score": 1}, {"score": 0})


def test_unjudged_rows_do_not_count_against_a_model(small_result, tmp_path):
    said = ["accept", "accept", "reject"]
    lines = [
        replace(place_verdict(small_result.catalogue, row, small_result.cube), verdict=word).line(
            tmp_path
        )
        for row, word in enumerate(said)
    ]
    (tmp_path / VERDICTS_FILE).write_text(HEADER + "".join(lines))
    counts = compare(small_result, open_labelled(small_result.cube, tmp_path))
    assert (counts.labels, counts.rows, counts.true_rows) == (2, 3, 2)
