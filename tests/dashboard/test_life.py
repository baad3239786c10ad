"""Streams and servers that come and go, files, and keys."""

import os
import re
import signal
import subprocess

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.page import moments
from tests.service.programs import program
from tests.service.support import Server, normal, ok

READ, WRITE = "r" * 20, "w" * 20
CSV = "name;höhe;breite\na;1,5;2\nb;2,5;\nc;3,5;7\nd;4;1\n"


def paste(page, **variables):
    program("curl")
    expect(page["#command"]).to_be_visible()
    command = ["sh", "-c", page["#command"].inner_text()]
    subprocess.run(command, env=os.environ | {"no_proxy": "*"} | variables, check=True, capture_output=True)


def test_the_first_command_makes_a_stream_and_the_page_follows_it(server, visit):
    page = visit(server)
    paste(page)
    expect(page["#stream-list a"]).to_have_text(re.compile(r"spiral.*100K points[\d.]+ [KM]iB"))
    expect(page["#by-column .relevant th"]).to_have_text(["x", "y"])

    assert server.http.delete("spiral").status_code == 204
    expect(page["#empty-title"]).to_have_text("There is no stream “spiral”")
    server.add("spiral", normal(1000))
    expect(page["#x-title"]).to_have_text("column 0")
    page.trace("heatmap", lambda found: abs(moments(found)[0][0]) < 0.2)

    page["#pause"].click()
    expect(page["#status"]).to_have_text("Paused")
    server.add("spiral", normal(1000) + np.array([20, 0]))
    page.page.wait_for_timeout(1500)
    expect(page["#totals"]).to_contain_text("Points1,000")
    page["#pause"].click()
    page.trace("heatmap", lambda found: abs(moments(found)[0][0] - 10) < 0.5)

    def shows_a_rate():
        server.add("spiral", normal(10))
        return re.search(r"\d/s", page["#stream-list"].inner_text())

    page.until(shows_a_rate)
    routes = ok(server.http.get(f"{server.url}/openapi.json"))["paths"].keys()
    asked = {url.removeprefix(server.url).partition("?")[0].replace("spiral", "{name}") for url in page.requests}
    assert {path for path in asked if not path.startswith(("/static/", "data:"))} - routes == {"/"}


def test_a_dropped_file_makes_a_new_stream_or_says_why_not(server, visit):
    page = visit(server)
    page.drop("Maße 100%.CSV", CSV)
    expect(page["#notice-text"]).to_have_text(
        "Made “Maße 100%” from 3 rows. Skipped 1 row with a missing value. Ignored: name."
    )
    expect(page["#x-title"]).to_have_text("höhe")

    page["#file"].set_input_files({"name": "Maße 100%.csv", "mimeType": "text/plain", "buffer": CSV.encode()})
    expect(page["#name"]).to_have_text("Maße 100%-2")
    assert server.describe(page.quoted("Maße 100%"))["mean"][0] == 3

    page.drop("bad.csv", "x,y\n1,2\n3,4\n5,<b>6\n")
    expect(page["#notice.bad"]).to_contain_text(re.compile("bad.csv: .*'<b>6' is not a number"))
    assert server.http.get("bad").status_code == 404


def test_a_column_of_a_dropped_file_can_hold_the_times(server, visit):
    page = visit(server)
    page.drop("log.csv", "note,when,x\na,2026-04-03 10:00,1\nb,2026-04-03 10:05,2\n")
    page["#time-column"].select_option("note")
    expect(page["#notice.bad"]).to_contain_text("'a' is not a time")
    assert server.http.get("log-2").status_code == 404
    page["#time-column"].select_option("when")
    expect(page["#name"]).to_have_text("log-2")
    assert [each["start"] for each in ok(server.http.get("log-2/buckets"))["buckets"]] == [1775210400, 1775210700]


def test_it_asks_for_keys_and_outlasts_its_server(chromium, tmp_path, visit):
    with Server(tmp_path, "--read-key", READ, "--write-key", WRITE) as server:
        page = visit(server)

        def enter(key, reason):
            expect(page["#key-dialog[open]"]).to_contain_text(reason)
            page["#key"].fill(key)
            page.page.keyboard.press("Enter")

        enter("x" * 20, "needs a key")
        expect(page["#key-dialog[open]"]).to_contain_text("does not know that key")
        page.page.keyboard.press("Escape")
        page["#enter-key"].click()
        enter(READ, "does not know that key")
        expect(page["#command"]).to_contain_text("Bearer $PAVESTREAM_KEY")
        expect(page["#empty-text"]).to_contain_text("PAVESTREAM_KEY holds a write key")
        page.drop("small.csv", CSV)
        enter(WRITE, "takes a write key")
        page.trace("heatmap")
        assert not [url for url in (page.page.url, *page.requests) if READ in url or WRITE in url]

        server.stop(signal.SIGKILL)
        expect(page["#status"]).to_have_text("Offline")
        expect(page["#map-chart"]).to_be_visible()
        page["#swap"].click()
        expect(page["#map .problem"]).to_have_text("The server does not answer.")
        server.start()
        expect(page["#x-title"]).to_have_text("breite")
        expect(page["#offline"]).to_be_hidden()

        page["#forget-key"].click()
        expect(page["#key-dialog[open]"]).to_contain_text("needs a key")
