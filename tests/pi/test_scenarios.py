"""Whole conversations between Pi agents in real terminals. Each leaves its record under artifacts/."""

import fcntl
import os
import re

import pytest

from demo import stories
from demo.model import Gate, call
from demo.stories import reply
from rig.ids import short
from rig.pi import AgentTeam, host_process
from rig.scene import Scene


@pytest.fixture
def agents(sandbox, model):
    agents = AgentTeam(sandbox, model, "default")  # where a Pi that was given no arguments ends up
    yield agents
    agents.close()


@pytest.fixture
def scene(request, agents):
    scene = Scene(request.node.originalname.removeprefix("test_").replace("_", "-"), agents)
    yield scene
    scene.close()


def ask(to, body, kind="question"):
    return call("team_send", to=to, kind=kind, body=body)


def conversation(agents):
    return [(it.sender, it.kind, it.body, *(r.state for r in it.receipts.values())) for it in agents.team.history()]


def attach_and_chat(scene, model, ana_folder, bo_folder):
    ana, bo = scene.start("ana", join=False, cwd=ana_folder), scene.start("bo", join=False, cwd=bo_folder)
    scene.enter(ana, "/team attach bo ana")
    scene.sees(ana, "peer should run: /team attach ana bo")
    scene.enter(bo, "/team attach ana bo")
    for pi, badge in ((ana, "[ana] ↔ bo · idle"), (bo, "[bo] ↔ ana · idle")):
        scene.sees(pi, badge)
        scene.sees(pi, f"root: {scene.agents.team.root}")
    scene.enter(ana, "/team ping bo")
    scene.sees(ana, "pong: bo")
    scene.check("model calls for attaching and a ping", model.log, [])
    scene.step("attached")

    model.script("ana", call("team_send", kind="question", body="ping", wait=True), "Heard.")
    model.script("bo", reply("ack"))
    scene.enter(ana, "Greet your peer")
    request = scene.sees(bo, re.compile(r"← question from ana · .* · (\w{6}) · answered"))[1]
    scene.sees(ana, re.compile(rf"→ question to bo · .* · {request} · answered"))
    scene.sees(ana, re.compile(r"← answer from bo · .* · seen"))
    scene.check("the answer reached ana's model", f"re={request}" in model.wait("ana", "| ack").news, True)
    scene.check("model calls for a question and its answer", len(model.log), 3)
    return ana, bo


def test_same_folder_with_no_arguments(scene, sandbox, model):
    ana, _ = attach_and_chat(scene, model, sandbox.folder("repo"), sandbox.folder("repo"))
    scene.enter(ana, "/team detach")
    scene.sees(ana, "[ana] · idle")


def test_two_folders_with_no_arguments(scene, sandbox, model):
    folders = [sandbox.folder("one"), sandbox.folder("two/deep/down")]
    attach_and_chat(scene, model, *folders)
    scene.check("folders", [scene.agents.team.profile(name).folder for name in ("ana", "bo")], list(map(str, folders)))


def test_three_questions_in_a_queue(scene, agents, model):
    def echo(request):
        return call("team_reply", id=request.ids[-1], body="A" + re.findall(r"> Q(\d)", request.news)[0])

    first = Gate(echo)
    model.script("bo", first, echo, echo, "Done.")
    ana, bo = scene.start("ana"), scene.start("bo")
    for number in (1, 2, 3):
        scene.enter(ana, f"/team ask bo Q{number}")
        scene.sees(ana, f'body: "Q{number}"')
        first.wait()  # Q1 has left the queue
    scene.sees(ana, "queued (position 2)")
    scene.sees(bo, "3 pending · working")
    scene.step("queued")
    first.release()
    scene.sees(ana, "│ A3")
    bodies = {it.id: it.body for it in agents.team.history()}
    pairs = [(bodies[it.re], it.body) for it in agents.team.history() if it.re]
    scene.check("replies by id", pairs, [("Q1", "A1"), ("Q2", "A2"), ("Q3", "A3")])
    scene.check("answers to the person's own questions woke no model", model.requests("ana"), [])
    scene.sees(bo, "[bo] ↔ ana · idle")


def test_a_slow_peer(scene, agents, model):
    building = Gate(reply("It builds", 0))
    model.script("ana", ask("bo", "Build it", "task"), "I am waiting for bo.", "Good.")
    starting = Gate(reply("Half way", kind="update"))
    model.script("bo", starting, building, "Done.")
    ana, bo = scene.start("ana"), scene.start("bo")
    scene.enter(ana, "Get it built")
    model.wait("ana", count=2)  # an update that came sooner would ride along with this call
    starting.release()
    building.wait()
    scene.sees(ana, "[ana] ↔ bo · 1 unread · idle")
    scene.enter(ana, "/team panel tasks")
    scene.sees(ana, re.compile(r"→ bo +seen +([3-9]|\d\d)s +task: Build it"))
    scene.check("ana's model calls while she waits", len(model.requests("ana")), 2)
    scene.step("waiting")
    building.release()
    scene.sees(ana, re.compile(r"→ bo +answered"))
    scene.check("the update rode along", "| Half way" in model.wait("ana", "| It builds").news, True)
    scene.sees(bo, "· idle")


def test_a_reply_that_fails(scene, agents, model):
    """The store is locked for longer than a sender waits."""
    first, second = Gate(reply("Yes", 0)), Gate(reply("Yes", 0))
    model.script("bo", first, second, "Done.")
    bo, ana = scene.start("bo"), agents.member("ana")
    question = ana.ask("bo", "Ready?")
    first.wait()
    scene.sees(bo, f"{short(question.id)} · seen")
    with open(os.path.join(agents.team.root, "lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        first.release()
        scene.sees(bo, "team_reply: Not done")
    scene.check("the model was told", second.wait().last_result.startswith("Not done"), True)
    scene.check("the request is still open", conversation(agents), [("ana", "question", "Ready?", "seen")])
    scene.step("refused")
    second.release()
    scene.sees(bo, f"{short(question.id)} · answered")
    scene.sees(bo, "· idle")


def test_restart_and_resume(scene, agents, model):
    thinking = Gate()
    model.script("bo", "Hello.", thinking)
    ana, bo = scene.start("ana"), scene.start("bo")
    scene.enter(bo, "Start a conversation")
    scene.sees(bo, "Hello.")
    scene.enter(ana, "/team ask bo Q1")
    thinking.wait()
    bo.process.kill()
    agents.becomes("bo", "offline")
    scene.enter(ana, "/team ask bo Q2")
    scene.sees(ana, "bo is offline, so it is queued")
    scene.step("crashed")
    model.script("bo", reply("A1"), reply("A2"))
    again = scene.start("bo", "--continue", join=False)
    scene.sees(ana, "│ A2")
    scene.sees(again, "[bo] ↔ ana · idle")
    scene.check("the first came marked as a repeat", "attempt=2" in model.requests("bo")[2].news, True)
    scene.check("requests", [agents.state(it) for it in agents.team.tasks()], ["answered", "answered"])


def test_duplicates_and_an_inbox_read_by_hand(scene, agents, sandbox, model):
    thinking = Gate(reply("A1"))
    model.script("bo", thinking, reply("A2"))
    bo, _ = scene.start("bo"), agents.member("ana")
    sent = [sandbox.team("ask", "bo", "Same words", "--as", "ana", "--id", key)["id"] for key in ("a", "a", "b")]
    scene.check("a key gives back its first message", sent[0] == sent[1] != sent[2], True)
    thinking.wait()
    scene.enter(bo, "/team inbox")
    scene.sees(bo, f"Reply: /team reply {short(sent[2])}")
    scene.step("listed")
    thinking.release()
    scene.sees(bo, "[bo] ↔ ana · idle")
    scene.check("what the model was given", model.requests("bo")[-1].ids, [short(sent[0]), short(sent[2])])


def test_attaching_and_detaching_in_a_hurry(scene, agents, model):
    bo, ana = scene.start("bo"), agents.member("ana")
    python = host_process(bo)
    for line in ["/team leave", "/team attach ana bo", "/team detach --all", "/team attach ana"] * 2 + ["/team detach"]:
        scene.enter(bo, line)
    scene.enter(bo, "/team ping ana")
    scene.sees(bo, "ana is offline")
    question = ana.ask("bo", "Still there?")
    scene.sees(bo, "[bo] · 1 held · idle")
    scene.check("while detached", (agents.state(question), model.log), ("held", []))
    scene.step("detached")
    model.script("bo", reply("Again"))
    scene.enter(bo, "/team attach ana")
    scene.check("after attaching", ana.wait(question.id, 60).body, "Again")
    scene.sees(bo, "[bo] ↔ ana · idle")
    scene.check("deliveries", model.requests("bo")[-1].ids, [short(question.id)])
    scene.check("resident processes", host_process(bo), python)


def test_ambiguity_opens_a_picker(scene, agents, model):
    ana, cy = agents.member("ana"), agents.member("cy")
    bo = scene.start("bo")
    scene.enter(bo, "/team auto off")
    scene.sees(bo, "auto off · unknown")
    first, second = ana.ask("bo", "From ana"), cy.ask("bo", "From cy")
    scene.enter(bo, "/team reply it's fine")
    scene.sees(bo, f'{short(second.id)} · cy · question · "From cy"')
    scene.step("picker")
    bo.press("Escape")
    scene.sees(bo, f"{short(first.id)} · from=ana")
    scene.check("nothing was sent", len(agents.team.history()), 2)
    scene.enter(bo, "/team reply it's fine")
    scene.sees(bo, f"→ {short(first.id)}")
    bo.press("Down", "Enter")
    scene.check("the one that was picked", cy.wait(second.id, 60).body, "it's fine")

    scene.enter(bo, "/team send Lunch at noon")
    scene.sees(bo, "Which kind of message")
    bo.press("Down", "Down", "Down", "Enter")
    scene.sees(bo, "Say who this is for")
    bo.press("Enter")
    scene.sees(bo, "→ note to ana")
    scene.check("the note", conversation(agents)[-1], ("bo", "note", "Lunch at noon", "queued"))


def test_investigate_review_decide(scene, agents, sandbox, model):
    prompt = stories.stage("review", sandbox.root)
    stories.review(model)
    shop, api = scene.start("shop"), scene.start("api")
    scene.enter(shop, prompt)
    scene.sees(api, re.compile(r"← decision from shop · .* · seen"))
    scene.sees(shop, stories.LAST_WORDS["review"])
    question, finding, review, verdict, decision = agents.team.history()
    scene.check("the finding quotes the code", "sum(PRICE_CENTS[item]" in finding.body, True)
    scene.check("the check passed", "The receipt is right." in review.body, True)
    scene.check("the verdict quotes the diff", "order['total'] / 100" in verdict.body, True)
    scene.check("replies", (finding.re, verdict.re), (question.id, review.id))
    scene.check("the record", [it.id for it in agents.team.decisions()], [decision.id])


def test_reload_while_attached(scene, agents, model):
    model.script("bo", reply("Which branch?", kind="clarify"), reply("Merged", 0))
    bo, ana, _ = scene.start("bo", join=False), agents.member("ana"), agents.member("cy")
    scene.enter(bo, "/team attach ana bo")
    scene.sees(bo, "[bo] ↔ ana · idle")
    task = ana.ask("bo", "Merge it", "task")
    scene.sees(bo, "[bo] ↔ ana · 1 pending · waiting")
    last = agents.team.last_event()
    scene.enter(bo, "/reload")
    scene.sees(bo, "Reloaded")
    scene.sees(bo, "[bo] ↔ ana · 1 pending · waiting")
    scene.sees(bo, f"{short(task.id)} · seen")
    scene.check("the team noticed nothing", list(agents.team.events(last)), [])
    scene.step("reloaded")
    ana.reply("main")
    scene.sees(bo, f"{short(task.id)} · answered")
    scene.sees(bo, "· idle")
    scene.check("the provider's cache is kept", model.requests("bo")[1].tools, model.requests("bo")[0].tools)


def test_one_agent_with_two_peers(scene, agents, model):
    cast = {name: scene.start(name, join=False) for name in ("ana", "bo", "cy")}
    ana = cast["ana"]
    for name in ("bo", "cy"):
        scene.enter(cast[name], f"/team attach ana {name}")
        scene.sees(cast[name], f"[{name}] ↔ ana")
        model.script(name, reply(f"{name} here"))
    scene.enter(ana, "/team attach bo ana")
    scene.sees(ana, "[ana] ↔ bo ·")
    scene.enter(ana, "/team discover")
    scene.sees(ana, "cy · available · idle")
    scene.enter(ana, "/team connect")
    scene.sees(ana, "→ cy")
    ana.press("Enter")
    scene.sees(ana, "[ana] ↔ bo, cy")
    scene.step("connected")
    scene.enter(ana, "/team send --kind question Who's the primary?")
    scene.sees(ana, "│ bo here")
    scene.enter(ana, "/team peer primary cy")
    scene.sees(ana, "[ana] ↔ cy, bo")
    scene.enter(ana, "/team send --kind question Who's the other?")
    scene.sees(ana, "│ cy here")
    scene.enter(ana, "/team detach bo")
    scene.sees(ana, "[ana] ↔ cy ·")
    scene.check("cy read none of bo's mail", "primary?" in model.wait("cy").text, False)
