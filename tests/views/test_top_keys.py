"""What the dashboard's keys do to a team, and that they do it only to what the person has chosen."""

from textual import events

from demo.sandbox import ROOT
from rig.ids import short
from teammates.protocol.names import PERMISSION_THREAD
from teammates.ui.dashboard import keys
from views.piloting import dashboard, in_a_loop, shows, state_of, text_of


def burst(app, text):
    """Keys that come all at once, as over a slow line. The pilot would wait for the screen after each."""
    names = {"\r": "enter", "\n": "ctrl+j", "\t": "tab"}
    for character in text:
        app.post_message(events.Key(names.get(character, character), character))


def last(scene):
    message = scene.team.history(1)[0]
    return message.sender, message.to, message.kind, message.body, message.typed


def footer_of(app):
    return text_of(app).splitlines()[-1].strip()


@in_a_loop
async def test_a_person_gives_tasks_and_writes_in_their_own_words(sandbox, scene):
    scene.agent("ana", labels=["web"])
    scene.agent("bo")
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, "Members · 2")
        burst(app, "n--help\n- quit?\r")
        await shows(app, "Tasks · 1 open")
        assert last(scene) == ("user", ("@web",), "task", "--help\n- quit?", True)
        burst(app, "nTest\tnobody\r")
        await shows(app, "There is no 'nobody'")  # and what was typed is kept
        burst(app, "\t\tbo\r")
        await shows(app, "Tasks · 2 open")
        assert last(scene) == ("user", ("bo",), "task", "Test", True)
        await pilot.press("tab", "down", "w")
        await shows(app, "Write to bo")
        app.post_message(events.Paste("-\rtwo"))
        await pilot.press("enter")
        await shows(app, "Write to bo", gone=True)
    assert (last(scene), scene.team.history(1)[0].priority) == (("user", ("bo",), "note", "-\ntwo", True), "urgent")


@in_a_loop
async def test_a_steer_reaches_the_next_step_whoever_gave_the_task(sandbox, scene):
    workers = [scene.agent("bo"), scene.agent("cy")]
    tasks = [scene.script().ask("bo", "Mine", "task"), scene.script("ana").ask("cy", "Hers", "task")]
    for worker in workers:
        scene.wake(worker, 0, 0)
    workers[0].doing("bash: make\\nall")
    workers[0].said("Nearly\nthere.")
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, "bash: make\\nall · Mine", "“Nearly there.”")
        await pilot.press("tab")
        await shows(app, "s Steer")
        assert footer_of(app) == "s Steer  w Write  o Go to  S Stop  R Restart  n New task  Tab Pane  ? Keys"
        for worker, task in zip(workers, tasks, strict=True):
            burst(app, "sUse red\r")
            await shows(app, f"user → {worker.name}  {'update' if task.sender == 'user' else 'note'}")
            (delivery,) = worker.take_mail(injects_while_running=True).deliveries
            assert (delivery.message.body, delivery.message.typed, short(task.id) in delivery.text) == (
                "Use red",
                True,
                True,
            )
            await pilot.press("down")


@in_a_loop
async def test_a_key_never_acts_on_a_row_that_has_taken_the_chosen_ones_place(sandbox, scene):
    ana = scene.agent("ana")
    first, second, third = (ana.ask("human", f"Question {n}\nof three") for n in (1, 2, 3))
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, "Needs you · 3", "r Reply")
        ana.cancel(first.id)
        await shows(app, "The chosen row has gone")
        burst(app, "rno, quit\r")
        await pilot.pause()
        await shows(app, "r Reply")
        assert [it for it in scene.team.history() if it.sender == "user"] == []
        await pilot.press("r")
        await shows(app, "│ Question 2  ", "│ of three  ")
        assert "\\n" not in text_of(app)
        ana.cancel(second.id)  # the dialog stays with its own question
        await shows(app, "Needs you · 1")
        burst(app, "yes\r")
        await shows(app, "Reply to ana", gone=True)
        assert (scene.team.history(1)[0].re, state_of(scene, third)) == (second.id, ["queued"])
        await pilot.press("shift+tab")  # new messages come in above the chosen one
        chosen = app.screen.chosen().message.id
        ana.tell("human", "The newest")
        await shows(app, "The newest")
        assert app.screen.chosen().message.id == chosen


@in_a_loop
async def test_a_permission_is_allowed_only_once_all_of_it_has_been_shown(sandbox, scene):
    bo = scene.agent("bo")
    texts = ["echo harmless\n" * 20 + "rm the-end", "touch one", "touch two"]
    long, refused, withdrawn = (bo.ask("human", text, thread=PERMISSION_THREAD) for text in texts)
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await shows(app, "Needs you · 3", "a Allow or refuse")
        app.dashboard.say("In the way", seconds=600)
        await shows(app, "In the way")
        await pilot.press("r", "a", "y")
        await shows(app, "bo asks for a permission", "Space shows more")
        assert state_of(scene, long) == ["queued"] and "In the way" not in text_of(app)
        await pilot.press("space")
        await shows(app, "│ rm the-end", "y allows it once")
        await pilot.press("y")
        await shows(app, "Needs you · 2")
        assert last(scene) == ("user", ("bo",), "answer", "yes", True)
        await pilot.press("a", "n")
        await shows(app, "Needs you · 1")
        assert (scene.team.thread(refused.id)[-1].body, state_of(scene, refused)) == ("no", ["answered"])
        await pilot.press("a")
        await shows(app, "y allows it once")
        bo.cancel(withdrawn.id)
        await pilot.press("y")
        await shows(app, "bo no longer asks this")
    assert "answer" not in [it.kind for it in scene.team.thread(withdrawn.id)]


@in_a_loop
async def test_dismissing_asks_first_and_spares_a_need_that_comes_meanwhile(sandbox, scene):
    ana, bo = scene.agent("ana"), scene.agent("bo")
    first, second = (ana.ask("human", text) for text in ("First?", "Second?"))
    bo.blocked("at one dialog")
    app = dashboard(sandbox)
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, "Needs you · 3")
        await pilot.press("z")
        await shows(app, "A request to you is rejected.")
        await pilot.press("enter", "Z")
        await shows(app, "Dismiss all that is listed (2)?")
        bo.blocked("at another dialog")
        third = ana.ask("human", "Third?")
        await shows(app, "Needs you · 3", "at another dialog")
        await pilot.press("enter")
        await shows(app, "Needs you · 2")
        assert [need.id for need in app.dashboard.board.needs] == [third.id, "bo"]
        await pilot.press("down", "o")
        await shows(app, "bo runs where it was started")
        await pilot.press("escape", "question_mark")
        await shows(app, *(key.help for section in keys.SECTIONS.values() for key in section))
    assert state_of(scene, first) == state_of(scene, second) == ["rejected"]


def test_the_manual_has_every_key():
    page = (ROOT / "docs/dashboard.md").read_text()
    shown = {key.shown for section in keys.SECTIONS.values() for key in section} - {"↑ ↓"}
    assert [key for key in shown if f"| `{key}`" not in page and f"| {key}" not in page] == []
