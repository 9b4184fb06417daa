"""The dashboard, under Textual's pilot and in a real terminal."""

import asyncio
import fcntl
import time

from demo.sandbox import artifact_folder
from rig.ids import short
from rig.tmux import Terminal
from teammates.protocol import limits
from teammates.ui.dashboard.panes import Pane
from teammates.ui.needs import needs
from views import scenes
from views.piloting import dashboard, in_a_loop, shows, state_of, text_of


@in_a_loop
async def test_it_shows_who_does_what_and_looking_changes_nothing(sandbox):
    team = scenes.forex(sandbox.team_home).team
    before, app = (team.history(), team.last_event()), dashboard(sandbox)
    async with app.run_test(size=(130, 36)) as pilot:
        await shows(app, "Needs you · 2", "shall I use a paid one?", "npx playwright install", "waits for tester, user")
        await shows(app, "Tasks · 4 open", "└ developer → tester", "queued #1", "6m 20s", "seen 2/2", "feed/**")
        assert "Machines" not in text_of(app)
        await pilot.press("enter")
        await shows(app, "p2p/developer__user", "user queued (position 1)")
        await pilot.press("escape", "tab", "enter")
        await shows(app, "tester · blocked for", "Reviews code and runs checks", "Check that the page recovers")
    assert (team.history(), team.last_event()) == before


@in_a_loop
async def test_ten_rows_show_what_needs_you_and_tab_still_reaches_the_messages(sandbox):
    scenes.forex(sandbox.team_home)
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 10)) as pilot:
        await shows(app, "Needs you · 2", "The free feed updates", "blocked  tester", "Members", "designer → developer")
        app.screen.pane("messages").focus()
        await pilot.pause()
        await shows(app, "guard →")


@in_a_loop
async def test_the_human_answers_allows_and_retries_in_a_team_of_fifty(sandbox, monkeypatch):
    monkeypatch.setenv("TEAM_NAME", "lead")
    scene = scenes.crowd(sandbox.team_home)
    scenes.add_machine(scene, "gpu-box", ["trainer"])
    (question,), (held,), (dead,) = scene.script().pending(), scene.team.held(), scene.team.dead_letters()
    app = dashboard(sandbox)
    async with app.run_test(size=(180, 50)) as pilot:
        await shows(app, "Needs you · 4", "Members · 52", "gpu-box  unreachable", "更新")
        await pilot.press("a", "y", "r", "enter")  # only the keys that apply act, and an empty reply is refused
        await pilot.press("-", "enter")  # which is text here, and not standard input
        await shows(app, "Needs you · 3")
        await pilot.press("down", "a")
        await shows(app, "Needs you · 2")
        await pilot.press("y")
        await shows(app, "builder is offline")
    reply = scene.team.thread(question.id)[-1]
    assert (reply.sender, reply.kind, reply.body, reply.where) == ("user", "answer", "-", None)
    assert state_of(scene, held) == state_of(scene, dead) == ["queued"]


@in_a_loop
async def test_cancel_asks_first_and_keeps_to_its_request_while_the_list_moves(sandbox, scene):
    ana, _ = scene.script("ana"), scene.script("bo")
    first, second, third = (ana.ask("bo", f"job {n}") for n in (1, 2, 3))
    app = dashboard(sandbox)
    async with app.run_test(size=(100, 40)) as pilot:
        await shows(app, "Needs you · 3")
        await pilot.press("down")
        ana.cancel(first.id)
        await shows(app, "Needs you · 2")
        await pilot.press("c")
        await shows(app, "Cancel the question ana → bo?")
        await pilot.press("escape", "c", "n", "enter")
        assert state_of(scene, second) == ["queued"]
        await pilot.press("c", "enter")
        await shows(app, "Needs you · 1")
    assert (state_of(scene, second), state_of(scene, third)) == (["canceled"], ["queued"])


@in_a_loop
async def test_search_finds_what_has_left_the_feed_and_its_thread_stays_live(sandbox, scene):
    ana, bo = scene.script("ana"), scene.script("bo")
    old = ana.ask("bo", "where is the zebra?")
    for n in range(110):
        ana.tell("bo", f"note {n}")
    app = dashboard(sandbox)
    async with app.run_test(size=(100, 40)) as pilot:
        await pilot.press("slash", *"zeb*", "enter")
        await shows(app, "Search · 1 found")
        await pilot.press("enter")
        await shows(app, short(old.id))
        bo.reply("in the garden", old.id)
        await shows(app, "in the garden", "bo answered")
        await pilot.press("escape", "escape")
        await shows(app, "note 109")
    assert [it.name for it in scene.team.roster()] == ["ana", "bo"]


@in_a_loop
async def test_mail_for_the_human_stays_until_marked_and_a_paused_team_can_be_resumed(sandbox, scene):
    scene.agent("bo").tell("human", "deployed")
    scene.team.pause()
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, "Needs you · 1", "nothing is delivered", "1 unread")
        await pilot.press("m", "p")
        await shows(app, "Nothing needs you.")
    assert not scene.team.is_paused() and not scene.script().inbox()


@in_a_loop
async def test_it_reads_the_store_only_when_rung_or_while_a_request_is_open(sandbox, scene, monkeypatch):
    monkeypatch.setattr(limits, "CRASH_CHECK_SECONDS", 0.1)
    ana, bo, app, statements = scene.script("ana"), scene.agent("bo"), dashboard(sandbox), []
    async with app.run_test(size=(100, 40)) as pilot:
        await pilot.pause(0.3)
        app.team.engine.db._connection.exec_trace = lambda _, sql, __: statements.append(sql) or True
        before = text_of(app)
        await pilot.pause(1.5)
        assert not statements and text_of(app) != before  # the ages have moved on
        ana.ask("bo", "soon over", deadline=0.5)
        await shows(app, "timed_out")
        ana.ask("bo", "long job")
        await shows(app, "long job")
        bo.bell.close()  # as its death would, which rings nothing
        scene.team._bells.remove(bo.bell)
        await shows(app, "bo is offline")


@in_a_loop
async def test_a_held_lock_is_named_and_the_dashboard_recovers(sandbox, scene, monkeypatch):
    monkeypatch.setattr(limits, "CRASH_CHECK_SECONDS", 0.1)
    ana, app = scene.script("ana"), dashboard(sandbox)
    async with app.run_test(size=(200, 40)):
        ana.tell("ana", "before the jam")
        with open(f"{scene.team.root}/lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            await shows(app, "kill -CONT")
        await shows(app, "before the jam")
        await shows(app, "kill -CONT", gone=True)


def test_a_teammates_text_stays_text_in_a_real_terminal(sandbox, scene):
    bad = scene.agent("[b]x[@click=app.quit]", about=scenes.HOSTILE)
    bad.ask("human", scenes.HOSTILE, thread="[/nope] \x1b[2J")
    bad.blocked(scenes.HOSTILE)
    terminal = Terminal(sandbox, ["sh", "-c", "team top; echo ended with $?; read _"], columns=160, rows=40)
    terminal.wait(r"[bold red]x[/] [/nope] [@click=app.quit]go[/] \x1b[2J\x1b]0;owned\x07")
    for keys, text in (
        (["Enter"], r"[/nope] \x1b[2J ─"),
        (["r"], "Reply to [b]x[@click=app.quit] ─"),
        (["Enter"], "The message is empty"),
    ):
        terminal.press(*keys)
        terminal.wait(text)
    terminal.picture(artifact_folder("top-hostile") / "top.png")
    terminal.type("fine")
    terminal.press("Enter")
    terminal.wait("user answered")
    terminal.press("C-c")
    terminal.wait("ended with 0")
    assert b"\x1b]0;owned" not in terminal.raw_log.read_bytes()


def test_without_a_terminal_or_a_team_it_says_what_to_do(sandbox):
    assert "team report" in sandbox.team("top", status=2)["error"]["message"]
    Terminal(sandbox, ["sh", "-c", "team top; cat"], columns=200).wait("Start it with `team join`")
    assert not sandbox.team_home.exists()


@in_a_loop
async def test_a_note_redraws_only_the_messages(sandbox, scene, monkeypatch):
    ana, app, redrawn = scene.script("ana"), dashboard(sandbox), []
    scene.agent("bo")
    ana.ask("bo", "a request")
    monkeypatch.setattr(Pane, "tick", lambda pane: None)
    async with app.run_test(size=(100, 40)) as pilot:
        await shows(app, "a request")
        await pilot.pause()
        refresh = Pane.refresh
        monkeypatch.setattr(Pane, "refresh", lambda pane, *a, **k: redrawn.append(pane.id) or refresh(pane, *a, **k))
        ana.tell("bo", "a note")
        await shows(app, "a note")
        assert set(redrawn) == {"messages"}


def test_in_a_pause_only_a_member_with_trouble_of_its_own_is_a_need(scene):
    scene.agent("ana")
    scene.agent("bo").blocked("the team is paused, says a dialog")
    scene.team.pause()
    found = needs(scene.team, scene.team.roster(), [])
    assert [(need.kind, need.who) for need in found] == [("paused", "everyone"), ("blocked", "bo")]


@in_a_loop
async def test_what_members_do_is_shown_and_read_at_most_once_a_second(sandbox, scene):
    bo = scene.agent("bo")
    bo.run_started(by_human=True)
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24)):
        bo.doing("bash: first")
        await shows(app, "bash: first")
        boards, start = [], time.monotonic()
        for step in range(20):
            bo.doing(f"bash: step {step}")
            await asyncio.sleep(0.05)
            boards.append(app.dashboard.board)
        assert len(set(boards)) <= 3 + time.monotonic() - start
        await shows(app, "bash: step 19")
