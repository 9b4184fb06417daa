"""`team plan` sends what a backlog still needs, and never what has landed."""

import json
import os
import signal
import subprocess

import pytest

from rig.ids import short
from rig.project import SOON
from teammates import Refused
from teammates.api.codebase import Codebase
from teammates.commands import planning
from teammates.commands.context import Context
from teammates.protocol import limits
from teammates.ui import report_facts


class Plan:
    """A plan's file, which is sent by the command's handler in this process."""

    def __init__(self, project):
        self.project = project
        self.path = project.machine.root / "TODO.md"
        self.told = ""

    def write(self, *lines):
        self.path.write_text("".join(f"{line}\n" if line[0] == "#" else f"- {line}\n" for line in lines))

    def send(self, *lines, path=None, to=None, name=None):
        if lines:
            self.write(*lines)
        ctx = Context("cli", name=name)
        try:
            output = planning.plan(ctx, str(path or self.path), to, wait=False)
        finally:
            ctx.close()
        self.told = str(output.text)
        return output.value

    def states(self, *tasks):
        team = self.project.open()
        return [receipt.state for task in tasks for receipt in team.show(task.id).receipts.values()]

    def wait(self, *options, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return self.project.machine.spawn(["team", "plan", self.path, "--wait", *options], text=True, **streams)


@pytest.fixture
def plan(project):
    return Plan(project)


@pytest.fixture
def dev(project):
    """A taker in a team that is not tied, for the tests that need no git."""
    project.machine.member("dev", labels=["dev"]).close()
    return project.member("dev")


def end(member, task, kind="answer"):
    assert member.recv(SOON).message.id == task.id
    member.reply("So.", task.id, kind)


def subjects(tasks):
    return [task.subject for task in tasks]


def read_until(stream, words):
    assert any(words in line for line in stream), words


def test_the_tasks_are_given_in_the_files_order_and_the_file_is_left_alone(project, plan):
    plan.write("[ ] One (after 3, 2)", "[x] Two", "[ ] Three")
    before = plan.path.read_bytes()
    one, three = project.run("plan", plan.path)
    assert (one["kind"], one["to"], one["after"], three["body"]) == ("task", ["@dev"], [three["id"]], "Three")
    assert plan.path.read_bytes() == before
    assert plan.send() == []
    assert "Nothing to send. Skipped: 2 open already, 1 ticked." in plan.told


def test_lists_from_standard_input_are_remembered_and_do_not_replace_each_other(project):
    def piped(*items):
        return [(it["body"], it["supersedes"]) for it in project.run("plan", "-", input=json.dumps(items))]

    assert piped("Add one") == [("Add one", None)]
    assert piped("Add two") == [("Add two", None)]
    assert piped("Add one", "Add two") == []


def test_it_says_when_nobody_can_take_the_tasks(tied, plan):
    plan.send("One")
    assert "Nobody has the label @dev" in plan.told
    plain = tied.member("plain", labels=["dev"])
    plan.send("One", "Two")
    assert "Nobody with @dev has a worktree" in plan.told
    assert plain.recv(0) is None


def test_a_refusal_half_way_sends_nothing(project, plan, dev, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_REQUESTS", 2)
    with pytest.raises(Refused, match="open requests"):
        plan.send("One", "Two", "Three")
    team = project.open()
    assert (team.tasks(), Codebase(team).plans()) == ([], [])


def test_a_member_with_a_worktree_sends_no_plan(plan, bo):
    with pytest.raises(Refused, match="worktree"):
        plan.send("One", name="bo")


def test_what_was_answered_is_never_sent_again(project, plan, dev):
    one, two = plan.send("Add one", "Add two (after 1)")
    end(dev, one)
    end(dev, two)
    human = project.member("human")
    human.inbox(mark_read=True)
    dev.tell("human", "The newest message is never pruned.")
    list(human.team.prune(human.team.now() + 1, really=True))
    with pytest.raises(Refused):
        human.team.show(one.id)
    (new,) = plan.send("# Later", "Add three (after 2, 3)", "[ ] Add  two (after 3)", "[x] Add one")
    assert (new.subject, new.after) == ("Add three (after 2, 3)", ())
    assert plan.send("Add one (done today)", "Add two\n  - a note", "Add three") == []
    assert "Changed, but done already, so not sent: items 1, 2." in plan.told
    link = plan.path.with_name("link.md")
    link.symlink_to(plan.path)
    assert plan.send(path="./link.md") == []
    assert plan.send(path=plan.path.rename(plan.path.with_name("moved.md"))) == []
    assert subjects(plan.send("Add one")) == ["Add one"]  # another plan, now


def test_a_new_item_is_not_taken_for_an_answered_one_that_it_resembles(plan, dev):
    (first,) = plan.send("Add a test for the cart")
    end(dev, first)
    assert len(plan.send("Add a test for the shop", "Add a test for the cart page", "Add a test for the cart.py")) == 3


def test_what_failed_is_sent_again_with_what_came_after_it(plan, dev):
    one, two = plan.send("One", "Two (after 1)")
    end(dev, one, "fail")
    assert plan.states(one, two) == ["failed", "canceled"]
    one, two = plan.send()
    assert (two.after, plan.states(one, two)) == ((one.id,), ["queued", "blocked"])
    assert "Sent again, after ending with no answer: items 1, 2." in plan.told
    assert plan.send() == []


def test_an_item_that_has_been_redone_is_not_reported_as_failed(project, plan, dev):
    def report():
        with project.open() as team:
            found = report_facts.gather(team, 0, show_progress=False)
        return [[ended.id for ended in section] for section in (found.finished, found.failed, found.called_off)]

    one, two = plan.send("One", "Two (after 1)")
    end(dev, one, "fail")
    assert report() == [[], [one.id], [two.id]]
    one, two = plan.send()
    end(dev, one)
    end(dev, two, "fail")
    assert report() == [[one.id], [two.id], []]


@pytest.mark.parametrize("words", ["Mend the login page", "Have auth.py answer 401"])
def test_an_item_that_failed_and_was_reworded_is_told_of_by_its_later_task(project, plan, dev, words):
    first, other = plan.send("Mend the login", "Paint it")
    end(dev, first, "fail")
    end(dev, other)
    (second,) = plan.send()
    end(dev, second, "fail")
    (third,) = plan.send(words, "Paint it")
    end(dev, third)
    with project.open() as team:
        assert report_facts.gather(team, 0, show_progress=False).failed == []
    with pytest.raises(Refused, match=f"again, as {third.id}"):
        project.member("human").retry(second.id)
    assert plan.send() == []


def test_a_failure_is_still_reported_when_another_list_takes_its_plan_s_file(project, plan, dev):
    (task,) = plan.send("Mend the login")
    end(dev, task, "fail")
    plan.send("Paint it")
    with project.open() as team:
        assert [ended.id for ended in report_facts.gather(team, 0, show_progress=False).failed] == [task.id]


def test_what_the_human_canceled_stays_so_until_it_is_reworded(project, plan):
    one, _ = plan.send("One", "Two (after 1)")
    project.member("human").cancel(one.id)
    assert plan.send() == []
    assert "Canceled, so not sent again: item 1." in plan.told and "what was canceled: item 2." in plan.told
    assert len(plan.send("One, with care", "Two (after 1)")) == 2


def test_a_changed_item_supersedes_its_task_and_its_dependents_are_revived(plan):
    old = plan.send("Add the cart page", "Style it (after 1)", "Ship it (after 2)", "Other")
    new = plan.send("First", "Add the basket page", "Style it (after 2)", "Ship it (after 3)", "Other")
    assert [task.supersedes for task in new] == [None, *(task.id for task in old[:3])]
    assert [task.after for task in new] == [(), (), (new[1].id,), (new[2].id,)]
    assert plan.states(*old) == ["superseded", "canceled", "canceled", "queued"]
    back = plan.send("First", "Add the cart page", "Style it (after 2)", "Ship it (after 3)", "Other")
    assert [task.supersedes for task in back] == [task.id for task in new[1:]]


def test_an_item_that_is_rewritten_in_its_place_or_redirected_supersedes_its_task(plan):
    one, two = plan.send("One", "Two")
    assert [task.supersedes for task in plan.send("Quite different", "Two (after 1)")] == [one.id, two.id]
    assert [task.to for task in plan.send(to="@QA")] == [("@qa",), ("@qa",)]
    assert plan.send(to="@QA") == plan.send() == []


def test_identical_items_each_have_a_task(plan, dev):
    first, second = plan.send("Tidy", "Tidy")
    end(dev, first)
    assert plan.send("[x] New", "[x] Tidy", "Tidy") == plan.send("Tidy") == []
    assert "Still open" not in plan.told
    end(dev, second, "fail")
    assert len(plan.send("Tidy", "Tidy")) == 1
    assert len(plan.send("Tidy", "Tidy", "Tidy")) == 1


def test_identical_items_are_told_apart_by_their_headings(plan, dev):
    api, pages = plan.send("## API", "Add tests", "## Pages", "Add tests")
    end(dev, api)
    end(dev, pages, "fail")
    (again,) = plan.send("## Pages", "Add tests")
    assert again.body == pages.body


def test_open_tasks_whose_items_are_gone_or_ticked_are_left_open_and_named(plan):
    one, two, _ = plan.send("One", "Two", "Three")
    assert plan.send("[x] Two", "Three") == []
    assert f'{one.id} "One"' in plan.told and f'{two.id} "Two"' in plan.told and "Three" not in plan.told
    assert plan.states(one, two) == ["queued", "queued"]


def test_a_changed_item_drops_its_proposal_unless_that_is_landing(tied, plan, bo):
    codebase = Codebase(tied.open())
    codebase.register_queue()  # so that no queue starts, and proposals stay as they are
    (first,) = plan.send("Add one file")
    bo.do(first, {"one.txt": "1"})
    (second,) = plan.send("Add one good file")
    assert plan.states(first) == ["superseded"] and f"now superseded: {first.id}" in plan.told
    assert tied.landed("one.txt", f"team/t/task-{first.id}") == "1"
    while (delivery := bo.take()).message.id != second.id:
        assert delivery.message.kind == "notice"
    bo.answer(second, {"one.txt": "good"})
    assert codebase.begin_landing(codebase.waiting(), "passed")
    assert subjects(plan.send("Add one better file", "More")) == ["More"]
    assert "landing at this moment, so not sent: item 1." in plan.told


def test_an_item_that_changed_nothing_needs_the_human_and_can_be_made_clearer(tied, plan, bo):
    (task,) = plan.send("Tidy")
    bo.do(task, {})
    assert any("was answered with no change" in text for text in tied.told_human())
    assert plan.send() == []
    assert subjects(plan.send("Tidy\n  - by sorting a.txt")) == ["Tidy"]


def test_tasks_that_name_one_file_run_in_turn_with_the_same_worker(tied, plan, bo, cy):
    gate = tied.machine.root / "gate"
    tied.tie("--check", f"while [ -e {gate} ]; do sleep 0.02; done")
    assert bo.member.recv(0) is None
    first, second, other = plan.send("Edit a.txt.", "Edit `a.txt:2` again", "Edit b.txt")
    assert "Nesting them in one item is cheaper:\n  a.txt: items 1, 2\n" in plan.told
    bo.take(first)
    cy.do(other, {"b.txt": "cy"})
    tied.reaches(other, "answered")
    assert cy.member.recv(0) is None
    assert list(tied.open().show(second.id).receipts) == ["@dev"]
    gate.touch()  # so that both are free when it lands, and cy has been for longer
    bo.answer(first, {"a.txt": "first"})
    assert bo.member.recv(0) is None
    assert cy.member.recv(0) is None
    gate.unlink()
    bo.take(second)
    assert bo.read("a.txt") == "first"


@pytest.mark.parametrize("how", ["fail", "cancel", "leave"])
def test_a_file_is_free_again_however_its_task_ends(tied, plan, bo, cy, how):
    first, second = plan.send("Edit a.txt", "Edit a.txt again")
    bo.take(first)
    assert cy.member.recv(0) is None
    if how == "fail":
        bo.answer(first, kind="fail")
    elif how == "cancel":
        tied.member("human").cancel(first.id)
    bo.member.leave()
    if how == "leave":
        cy.take(first)
        cy.answer(first, kind="fail")
    cy.take(second)


def test_wait_covers_open_tasks_shows_questions_and_ends_when_all_has_landed(tied, plan, bo):
    (one,) = plan.send("One")
    plan.write("One", "Two (after 1)")
    waiter = plan.wait("--json")
    read_until(waiter.stderr, "Sent 1 task")
    bo.take(one)
    question = bo.member.reply("Which \x1b[2J one?", one.id, "clarify")
    read_until(waiter.stderr, 'Needs you: clarify from bo: "Which \\x1b[2J one?"')
    tied.member("human").reply("That one.", question.id)
    bo.take()
    bo.answer(one, {"one.txt": "1"})
    read_until(waiter.stderr, f'1/2 {short(one.id)} · "One" · bo answered, landed as')
    bo.answer(bo.take().message, {"two.txt": "2"})
    (two,) = json.loads(waiter.communicate(timeout=SOON)[0])
    assert (waiter.returncode, two["change"]["landed"], tied.landed("two.txt")) == (0, True, "2")


def test_wait_exits_with_5_if_any_task_ends_with_no_answer(plan, dev):
    plan.write("One", "Two (after 1)")
    waiter = plan.wait()
    dev.reply("No.", dev.recv(SOON).message.id, "fail")
    assert "Answered: 0 of 2." in waiter.communicate(timeout=SOON)[0]
    assert waiter.returncode == 5


def test_wait_shows_urgent_mail_and_faults_once_each(plan, dev):
    plan.write("One")
    waiter = plan.wait()
    task = dev.recv(SOON).message
    dev.tell("human", "The disk is nearly full.", priority="urgent")
    read_until(waiter.stderr, 'Needs you: urgent · dev · "The disk is nearly full."')
    dev.team.note_crash("dev", "dev keeps dying.")
    read_until(waiter.stderr, "Needs you: fault · guard · dev keeps dying.")
    dev.reply("Done.", task.id)
    printed, shown_later = waiter.communicate(timeout=SOON)
    assert "Answered: 1 of 1." in printed and "Needs you" not in shown_later


def test_wait_follows_a_task_that_replaces_one_of_its_own(plan, dev):
    plan.write("Add one")
    waiter = plan.wait()
    read_until(waiter.stdout, "Sent 1 task")
    end(dev, *plan.send("Add one more"))
    assert "Answered: 1 of 1." in waiter.communicate(timeout=SOON)[0]
    assert waiter.returncode == 0


def test_a_terminal_is_shown_a_bar_and_ctrl_c_leaves_the_tasks_open(project, plan):
    plan.write("One", "Two")
    project.machine.env["TERM"] = "xterm"
    screen, terminal = os.openpty()
    waiter = plan.wait("--json", stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output:
        while b"0/2" not in shown:
            shown += output.read(4096)
        waiter.send_signal(signal.SIGINT)
        while b"The tasks are still open" not in shown:
            shown += output.read(4096)
        sent = json.loads(waiter.communicate(timeout=SOON)[0])
    assert (waiter.returncode, len(sent), len(project.open().tasks(ended=0))) == (130, 2, 2)


def test_a_plan_gives_its_tasks_a_limit_and_an_item_that_it_has_sent_again_is_not_retried(tied, plan, bo):
    plan.write("One")
    (first,) = tied.run("plan", str(plan.path), "--limit", "30m")
    assert first["limit"] == 1800
    bo.answer(bo.take().message, kind="fail")
    (again,) = plan.send()
    assert again.id in tied.run("retry", first["id"], status=3)["error"]["message"]
