"""A harness's folder is switched between its runs, and what its model or its human does meanwhile is not lost."""

import contextlib

import pytest

from core.local import deliver
from demo.sandbox import until
from rig.ids import short
from rig.project import CHECK, SOON, write
from teammates import Refused
from teammates.api.agent import Agent
from teammates.commands import tools
from teammates.commands.context import Context


def prompt(worker):
    """The worker's human types into its harness. Returns what rides along."""
    agent = Agent(worker.name, worker.member.team, str(worker.folder))
    agent._me = worker.member._me
    agent.run_started(by_human=True)
    text = agent.riders(new_run=True)[1]
    return agent, text


def test_what_a_human_has_an_agent_do_after_its_answer_stays_in_its_folder(tied, ana, bo):
    task = ana.ask("bo", "Work", "task")
    bo.take(task)
    agent, _ = prompt(bo)
    bo.answer(task, {"one.txt": "1"})
    assert ana.wait(task.id, SOON).change.landed
    write(bo.folder, {"mine.txt": "the human's"})
    agent.run_ended()
    bo.member.recv(0)
    assert (bo.read("mine.txt"), bo.read("one.txt")) == ("the human's", "1")
    tied.run("land", "Mine", cwd=bo.folder)
    until(lambda: tied.landed("mine.txt"), "the human's edits to land")


def test_a_run_that_a_human_begins_is_told_whose_work_the_folder_holds(ana, bo):
    task = ana.ask("bo", "Work", "task")
    bo.take(task)
    assert f"your folder holds the work of {short(task.id)}" in prompt(bo)[1]


def test_an_answer_from_a_folder_that_holds_other_work_is_refused_and_its_task_comes_again(tied, ana, bo):
    first = ana.ask("bo", "First", "task")
    bo.take(first)
    write(bo.folder, {"first.txt": "begun"})
    bo.member.ask("human", "Which way?")
    second = ana.ask("bo", "Second", "task")
    bo.take(second)
    with pytest.raises(Refused, match=f"holds the work of {second.id}, and not that of {first.id}"):
        bo.member.reply("Done", first.id)
    bo.answer(second, {"second.txt": "2"})
    bo.take(first)
    assert bo.read("first.txt") == "begun"


def test_a_reply_with_no_id_is_for_the_task_in_the_folder_though_others_wait(ana, bo):
    first, _ = ana.ask("bo", "First", "task"), ana.ask("bo", "Second", "task")
    bo.take(first)
    write(bo.folder, {"one.txt": "1"})
    assert bo.member.reply("Done").re == first.id


def test_a_member_that_hands_out_a_task_is_told_that_its_own_edits_do_not_go_along(tied, bo, cy):
    def hints():
        return " ".join(tied.run("ask", "cy", "Go on", "--kind", "task", "--as", "bo")["remarks"])

    bo.member.recv(0)
    assert "does not get the edits" not in hints()
    write(bo.folder, {"spec.md": "new"})
    assert "does not get the edits" in hints()


def test_a_worker_that_answers_a_canceled_task_is_told_that_nothing_lands(tied, ana, bo):
    task = ana.ask("bo", "Work", "task")
    bo.take(task)
    ana.cancel(task.id)
    assert "none of its work lands" in " ".join(tied.run("reply", task.id, "Done", "--as", "bo")["remarks"])


def test_the_check_of_a_canceled_proposal_is_stopped_and_the_next_lands(project):
    begun = project.machine.root / "begun"
    project.tie("--check", f"if test -e slow.txt; then touch {begun}; sleep 600; fi; {CHECK}")
    ana, bo = project.member("ana"), project.worker("bo")
    slow, quick = ana.ask("bo", "Slow", "task"), ana.ask("bo", "Quick", "task")
    bo.do(slow, {"slow.txt": "slow"})
    until(begun.exists, "the check to begin")
    bo.do(quick, {"quick.txt": "quick"})
    ana.cancel(slow.id)
    assert ana.wait(quick.id, SOON).change.landed
    assert (project.landed("slow.txt"), project.told_human()) == (None, [])


@contextlib.contextmanager
def hosted(project, name, folder, numbered=False):
    agent = Agent(name, project.open(), str(folder))
    wishes = {"session": None, "about": None, "labels": None, "when_busy": None, "takeover": False}
    agent.take_seat("test", wakes=True, numbered=numbered, **wishes)
    with agent:
        yield agent


def use(agent, tool, **arguments):
    return tools.call(Context("tool", home=agent.team.home, member=agent), tool, arguments)


@pytest.mark.parametrize("kind", ["task", "review"])
def test_a_sender_is_told_that_an_idle_worker_is_woken_though_its_folder_is_yet_to_be_switched(tied, bo, kind):
    with hosted(tied, "bo", bo.folder), hosted(tied, "lead", tied.root) as lead:
        first, second = (use(lead, "team_send", to="bo", kind=kind, body="Work").text for _ in range(2))
    assert ("; bo is woken." in first, "it waits its turn." in second) == (True, True)


def test_a_wait_does_not_keep_a_model_from_reading_that_its_edits_do_not_go_along(tied, bo, cy):
    with hosted(tied, "bo", bo.folder) as agent:
        agent.run_started(by_human=True)
        write(bo.folder, {"spec.md": "new"})
        result = use(agent, "team_send", to="cy", kind="task", body="Follow spec.md", wait=True)
    assert (result.sequel, "does not get the edits" in result.text) == ("goes_on", True)


def test_an_agent_that_is_numbered_beside_a_worktree_member_is_not_told_that_it_has_one(tied, bo):
    with hosted(tied, "bo", tied.root, numbered=True) as second:
        assert (second.name, second.has_worktree) == ("bo-2", False)


def test_a_note_that_crosses_a_proposal_keeps_its_run_going(tied, ana, bo):
    task = ana.ask("bo", "Work", "task")
    with hosted(tied, "bo", bo.folder) as agent:
        until(lambda: deliver(agent), "the task")
        write(bo.folder, {"one.txt": "1"})
        ana.tell("bo", "Call it two.txt")
        result = use(agent, "team_reply", id=task.id, body="Done")
        assert (result.sequel, "Newer mail from ana" in result.text) == ("goes_on", True)
        assert "Call it two.txt" in agent.riders(new_run=False)[1]
