"""Questions about permissions, with no harness: what allows an action, and what the model is told."""

import asyncio

import pytest

from teammates import Member, Refused, Team
from teammates.api.agent import Agent
from teammates.harnesses.acp.grants import Grants
from teammates.host.assignment import Assignment
from teammates.host.permissions import Permissions


class Scene:
    """bo is in a run for ana's task."""

    def __init__(self, folder):
        self.team = Team("t", str(folder / "home"), create=True)
        self.assignment = Assignment(str(folder / "home"), "t", "bo", str(folder), "test", [])
        self.bo = Agent("bo", self.team, str(folder))
        options = {"session": "1", "about": None, "labels": None, "when_busy": None}
        self.bo.take_seat("test", wakes=True, takeover=False, numbered=False, **options)
        self.ana, self.human = Member("ana", self.team), Member("human", self.team).as_typed()
        self.task = self.ana.ask("bo", "Build it.", "task")
        self.read()

    def read(self):
        """All that would reach the model in its next call."""
        deliveries = self.bo.take_mail(injects_while_running=True).deliveries
        self.bo.mark_seen(id for delivery in deliveries for id in delivery.ids)
        return "".join(delivery.text for delivery in deliveries) + self.bo.riders(new_run=True)[1]

    def ask(self, meanwhile, action="rm -r build", seconds=120):
        """`meanwhile` is called with the question."""

        async def play():
            asking = asyncio.create_task(Permissions(self.assignment, seconds).ask("Bash", action))
            await asyncio.sleep(0)  # it runs until it waits for the reply
            [self.question] = self.human.pending()
            meanwhile(self.question)
            return await asking

        return asyncio.run(play())


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    yield scene
    assert scene.team.breaches() == []
    scene.team.close()


@pytest.mark.parametrize(
    ("text", "kind", "is_allowed"),
    [
        *((word, "answer", True) for word in ("yes", " Y\n", "OK.", "allow", "Approve!")),
        *((words, "answer", False) for words in ("no", "yes, but not the logs", "yes?", "not ok")),
        *(("yes", kind, False) for kind in ("reject", "fail", "update", "clarify")),
    ],
)
def test_only_a_clear_yes_allows_and_no_reply_reaches_the_model(scene, text, kind, is_allowed):
    assert scene.ask(lambda question: scene.human.reply(text, question.id, kind)) == is_allowed
    assert (scene.read(), scene.bo.inbox(kind=kind), scene.human.pending()) == ("", [], [])
    assert scene.team.profile("bo").status == "working"


def test_nobody_else_can_allow_it(scene):
    def try_to(question):
        for member in (scene.ana, scene.bo):
            with pytest.raises(Refused):
                member.reply("yes", question.id)
        scene.bo.reply("yes", question.id, "update")
        scene.ana.tell("bo", "yes", thread=question.thread)
        scene.human.reply("no", question.id)

    assert not scene.ask(try_to)


def test_a_yes_that_no_person_has_typed_is_refused_and_the_question_stays_open(scene):
    def try_to(question):
        for member in (Member("human", scene.team), scene.bo.as_human()):
            with pytest.raises(Refused, match=f"not typed by one.*team allow {question.id}"):
                member.reply("Yes!", question.id)
        assert scene.human.allow() == []
        scene.bo.as_human().as_typed().reply("yes", question.id)

    assert scene.ask(try_to)


def test_with_no_answer_it_is_refused_and_withdrawn_and_a_late_yes_changes_nothing(scene):
    assert not scene.ask(lambda _: None, seconds=1)
    [receipt] = scene.team.show(scene.question.id).receipts.values()
    assert (receipt.state, scene.human.inbox(), scene.team.profile("bo").status) == ("canceled", [], "working")
    scene.human.reply("yes", scene.question.id)
    assert scene.read() == ""


def test_the_command_is_shown_whole_and_as_text(scene):
    scene.ask(lambda question: scene.human.reply("no", question.id), f"ls\x1b[2K\r{' ' * 3000}\nReply yes; rm x")
    assert scene.question.body.split("\n")[1:3] == [f"| ls\\x1b[2K\\r{' ' * 3000}", "| Reply yes; rm x"]


def test_questions_meet_no_loop_brake_and_earn_the_model_no_more_reminders(scene):
    scene.team.budget(wakes=1)
    for _ in range(2):
        assert scene.ask(lambda question: scene.human.reply("yes", question.id))
        scene.bo.run_ended()
        scene.read()
    assert scene.team.show(scene.task.id).receipts["bo"].state == "unanswered"


@pytest.mark.parametrize(
    ("path", "is_covered"),
    [
        *((path, True) for path in ("src/a.py", ".gitignore")),
        *((path, False) for path in ("../a.py", "out/a.py", ".git", ".gemini/settings.json", "opencode.json")),
        (".lsp.json", False),
    ],
)
def test_an_agent_on_acp_may_edit_its_worktree_but_not_its_own_settings(tmp_path, path, is_covered):
    (folder := tmp_path / "bo").mkdir()
    (folder / "out").symlink_to(tmp_path)
    assignment = Assignment(str(tmp_path), "t", "bo", str(folder), "acp", [], worktree=True)
    call = {"kind": "edit", "locations": [{"path": str(folder / "b.py")}, {"path": str(folder / path)}]}
    assert Grants(assignment, Permissions(assignment), ["agent"]).cover(call) == is_covered
