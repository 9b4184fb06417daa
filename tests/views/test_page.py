"""The exported page, in a real browser."""

import html
import json
import re

import pytest
from PIL import Image

from demo.sandbox import artifact_folder
from teammates.text.escaping import visible
from teammates.ui import page, timeline
from views import scenes

# The page allows no script, so it is measured from a frame around it.
PROBE = """<body style="margin: 0"><iframe src="page.html" style="border: 0; width: 100vw; height: 100vh" onload="
    const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
    const box = (it) => it.getBoundingClientRect(), middle = (it) => (box(it).top + box(it).bottom) / 2;
    const trackOf = (it) => all('.track').find((track) => box(track).bottom > middle(it)).textContent;
    document.querySelector('output').textContent = JSON.stringify({
        title: page.title,
        tracks: all('.track').map((it) => it.textContent),
        bars: all('.bar rect:not(.queue)').map(trackOf),
        arrows: all('.arrow').map((it) => trackOf(it.querySelector('circle'))),
        bodies: all('pre').map((it) => it.textContent),
        threads: all('summary').map((it) => it.textContent),
        deadLinks: all('a').filter((it) => !page.querySelector(it.getAttribute('href'))).length,
        foreign: all('script, img, link, iframe, [src], i').length,
        timelineFirst: box(all('figure')[0]).bottom <= box(all('article')[0]).top,
        overflows: page.documentElement.scrollWidth > this.clientWidth,
    })"></iframe><output hidden></output>"""


def browse(sandbox, name, dark=False, width=1300):
    """Export the sandbox's team, and return what the browser made of it, with the page's background colour."""
    folder = artifact_folder(f"page-{name}")
    sandbox.team("export", "-o", folder / "page.html")
    (folder / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    flags += [f"--blink-settings=preferredColorScheme={int(not dark)}", f"--window-size={width},1300"]
    done = sandbox.run(["chromium", *flags, f"--screenshot={folder}/page.png", (folder / "probe.html").as_uri()])
    found = json.loads(html.unescape(re.search(r'<output hidden="">(.*)</output>', done.stdout, re.DOTALL)[1]))
    assert found["timelineFirst"] and not (found["deadLinks"] or found["foreign"] or found["overflows"])
    with Image.open(folder / "page.png") as picture:
        return found, picture.convert("L").getpixel((3, 3))


@pytest.mark.network
def test_the_forex_story_in_light(sandbox):
    with scenes.forex(sandbox.team_home).team as team:
        found, background = browse(sandbox, "forex")
        history = team.history()
    assert background > 230
    assert found["tracks"] == ["designer", "developer", "tester", "guard", "user"]
    assert found["bars"] == [it.to[0] for it in history if it.kind in ("task", "review", "question")]
    assert found["arrows"] == [it.sender for it in history]
    assert found["threads"][:2] == ["p2p/designer__developer · 9", "p2p/developer__tester · 4"]
    assert sorted(found["bodies"]) == sorted(it.body for it in history)


@pytest.mark.network
def test_a_team_of_fifty_in_dark(sandbox):
    with scenes.crowd(sandbox.team_home).team as team:
        found, background = browse(sandbox, "crowd", dark=True)
        assert background < 40
        assert set(found["tracks"]) == {it.name for it in team.roster()} | {"guard"}
        assert len(found["arrows"]) == team.count()


@pytest.mark.network
def test_a_teammates_text_stays_text_on_a_narrow_page(sandbox, scene):
    name, body = "\"><i x='{{1}}", f"\n{scenes.HOSTILE}{'x' * 500}"
    scene.script(name).ask("human", body, subject=scenes.HOSTILE, thread="<i>" + "y" * 190)
    found, _ = browse(sandbox, "hostile", width=500)
    assert (found["title"], found["tracks"], found["bodies"]) == ("Team t", [name, "user"], [visible(body)])


def test_a_long_history_draws_its_newest_messages_and_lists_them_all(scene, monkeypatch):
    monkeypatch.setattr(page, "DRAWN", 3)
    ids = [scene.script("ana").tell("human", f"note {n}").id for n in range(5)]
    text = "".join(page.page(scene.team, scene.team.messages(), ""))
    assert re.findall(r'class="arrow note quiet" href="#m(\w+)"', text) == ids[2:]
    assert re.findall(r'<article id="m(\w+)"', text) == ids
    assert "Only the last 3" in text


@pytest.mark.parametrize(("requests", "rows"), [(3, 3), (20, 6)])
def test_requests_that_are_open_together_get_rows_of_their_own_up_to_a_limit(scene, requests, rows):
    for _ in range(requests):
        scene.script("ana").ask("human", "?")
    drawn = timeline.draw(scene.team.history(), scene.team.now())
    assert len({bar.y for bar in drawn.bars}) == rows
    assert all(bar.left <= bar.seen <= bar.right < drawn.width for bar in drawn.bars)
