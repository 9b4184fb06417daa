import os
import sys

import pytest

from rig.tmux import Terminal
from teammates.commands.table import commands

DAY = 86_400


def test_teams_lists_teams_and_archives(sandbox, scene):
    scene.agent("bo"), scene.script("ana")
    sandbox.team("join", "--team", "old one", "--as", "cy")
    sandbox.team("join", "--team", "old one", "--as", "di", "--new")
    found = [(it["name"][:7], it["archived"], it["members"], it["live"]) for it in sandbox.team("teams")]
    assert found == [("old one", False, 1, 0), ("t", False, 2, 1), ("old one", True, 1, 0)]
    assert "archive" in sandbox.run(["team", "teams"]).stdout.splitlines()[-1]


def test_prune_only_counts_until_told_and_keeps_all_that_is_open(sandbox, scene):
    scene.ahead = -40 * DAY
    ana, bo = scene.script("ana"), scene.script("bo")
    (sandbox.root / "file").write_text("x")
    closed = ana.ask("bo", "go: a closed walrus", attach=[sandbox.root / "file"])
    ana.read(bo.reply("go: its answer", closed.id).id)
    bo.reply("stay: an unread answer", ana.ask("bo", "stay: its request").id)
    bo.read(ana.tell("bo", "go: a read note").id)
    ana.tell("bo", "stay: an unread note")
    bo.read((first := ana.tell("bo", "go: a replaced decision", "decision")).id)
    bo.read(ana.tell("bo", "stay: a current decision", "decision", supersedes=first.id).id)
    dead = scene.dead_letter(ana, "cy", "stay: a dead letter")
    busy = scene.agent("di")
    still_open = ana.ask("di", "stay: open for weeks", attach=[sandbox.root / "file"])
    scene.wake(busy, 0, 0)
    ana.read(busy.reply("stay: its update", kind="update").id)
    scene.ahead = 0
    bo.read(ana.tell("bo", "stay: recent").id)
    before = [it.body for it in scene.team.messages()]

    counted = sandbox.team("prune", "--older-than", "30d")
    assert (counted["deleted"], counted["messages"]) == (False, 4)
    assert "prune --older-than 30d --yes" in sandbox.run(["team", "prune"]).stdout
    assert [it.body for it in scene.team.messages()] == before

    deleted = sandbox.team("prune", "--older-than", "30d", "--yes")
    assert (deleted["deleted"], deleted["messages"], deleted["events"]) == (True, 4, counted["events"])
    assert [it.body for it in scene.team.messages()] == [it for it in before if not it.startswith("go:")]
    assert os.listdir(f"{scene.team.root}/files") == [still_open.id]
    assert not scene.team.search("walrus")
    assert ana.retry(dead.id) and busy.reply("done", still_open.id)
    assert scene.team.engine.db.pragma("integrity_check") == [("ok",)]


def test_prune_counts_what_it_then_deletes_across_batches_and_frees_the_space(sandbox, scene):
    scene.ahead = -2 * DAY
    ana, bo = scene.script("ana"), scene.script("bo")
    requests = [ana.ask("bo", "x" * 3000) for _ in range(300)]
    for request in requests:
        ana.read(bo.reply("y", request.id).id)
    scene.ahead = 0
    last, pages = ana.tell("bo", "new"), scene.team.engine.db.pragma("page_count")[0][0]
    words = "prune", "--older-than", "1d"
    assert sandbox.team(*words)["messages"] == sandbox.team(*words, "--yes")["messages"] == 600
    assert [it.id for it in scene.team.messages()] == [last.id]
    assert scene.team.engine.db.pragma("page_count")[0][0] < pages / 4
    assert ana.tell("bo", "newer").number == last.number + 1


def test_what_is_still_open_can_go_on_after_all_else_is_pruned(sandbox, scene):
    ana, bo, cy = (scene.script(name) for name in ("ana", "bo", "cy"))
    parent = ana.ask("bo", "parent")
    child = bo.ask("cy", "child", parent=parent.id)
    ana.read(bo.reply("done", parent.id).id)
    needed, slow = ana.ask("bo", "needed"), ana.ask("bo", "slow")
    later = ana.ask("cy", "later", after=[needed.id, slow.id])
    ana.read(bo.reply("the needed result", needed.id).id)
    ana.tell("bo", "last")
    sandbox.team("prune", "--older-than", "0s", "--yes")
    bo.reply("the slow result", slow.id)
    assert [it.body for it in scene.team.show(later.id).results] == ["the needed result", "the slow result"]
    assert cy.recv(0).message.id == child.id
    cy.reply("child done", child.id)
    assert bo.wait(child.id, 0).body == "child done"
    assert sandbox.team("report")["open"][0]["id"] == later.id
    assert child.id in sandbox.run(["team", "export", "--format", "html"]).stdout


@pytest.mark.parametrize("age", ["30", "", "a month"])
def test_prune_refuses_an_age_that_it_could_misread(sandbox, age):
    assert sandbox.team("prune", "--older-than", age, "--yes", status=2)["error"]["code"] == "bad_time"


def test_bash_completes_commands_options_and_choices(sandbox):
    sandbox.team("join", "--team", "forex")
    sandbox.team("join", "--new")
    sandbox.team("join", "--team", "other")
    (archive,) = os.listdir(sandbox.team_home / ".archive")
    (sandbox.root / "rc").write_text('eval "$(team completion bash)"; PS1="ready> "')
    terminal = Terminal(sandbox, ["bash", "--rcfile", sandbox.root / "rc"])
    terminal.wait("ready>")
    for typed, whole in (
        ("team expo\t--form\th\t", "team export --format html"),
        ("team net rot\t", "team net rotate"),
        ("team ask bo hi --kind rev\t", "--kind review"),
        ("team restore fo\t", f"team restore {archive}"),
        ("team delete ot\t", "team delete other"),
    ):
        terminal.type(typed)
        terminal.wait(whole)
        terminal.press("C-u")


def test_the_zsh_script_has_every_command(sandbox):
    script = sandbox.run(["team", "completion", "zsh"]).stdout
    assert script.startswith("#compdef team")
    assert not [name for name in commands("cli") if f"_shtab_team_{name.replace(' ', '_')}_options" not in script]


@pytest.mark.parametrize(
    ("env", "pipe", "coloured"), [({}, "", True), ({"NO_COLOR": "1"}, "", False), ({}, "|cat", False)]
)
def test_colour_obeys_no_color_and_pipes(sandbox, scene, env, pipe, coloured):
    scene.script("ana").ask("human", "ready?")
    terminal = Terminal(sandbox, ["sh", "-c", f"team tasks {pipe}; cat"], env=env)
    terminal.wait("ready?")
    assert ("\x1b[33mqueued" in terminal.tmux("capture-pane", "-p", "-e")) == coloured


def test_long_work_shows_a_bar_but_only_on_a_terminal(sandbox):
    script = """
import sys, time
from teammates.ui import progress
with progress.bar("Sifting", 4) as update:
    update(1)
    assert "rich" not in sys.modules
    time.sleep(0.4)
    update(2)
    sys.stdin.read()
"""
    Terminal(sandbox, [sys.executable, "-c", script]).wait("50%")
    done = sandbox.run([sys.executable, "-c", script])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
