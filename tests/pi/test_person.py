"""In a real Pi, what the person types is their word, and nothing that they have not touched counts as seen."""

import shlex

from demo.model import call
from demo.pi import command
from demo.stories import reply
from rig.person import typed
from teammates.system.processes import STARTED_BY_UP


def test_the_person_is_heard_and_cards_stay_unread_until_they_act(agents, sandbox, model, ana):
    bo = agents.tui("bo", "/team tell ana From its arguments")
    assert not agents.when(ana.inbox)[0].typed
    note = ana.tell("human", "The build is red")
    bo.wait("The build is red")
    bo.prompt("/team ask ana Shall we ship?")
    (question,) = agents.when(ana.pending)
    answer = ana.reply("Not today", question.id)
    bo.wait("Not today")
    assert (question.typed, agents.state(note), agents.state(answer)) == (True, "queued", "queued")
    bo.prompt("/team inbox --mark-read")
    agents.reaches(answer, "seen")

    model.script("bo", reply("Dropped"))
    typed(sandbox, "ask", "bo", "Drop the table")
    request = model.wait("bo", "Drop the table")
    assert '"> " lines' in request.system and "\n> Drop the table\n" in request.news
    bo.wait("team_reply: Closed")
    assert agents.state(note) == "queued"
    bo.prompt(f"/team resolve {note.id} read")
    agents.reaches(note, "seen")


def test_an_agent_that_joined_by_itself_is_no_person_in_its_shell_or_through_another_pi(agents, sandbox, model, ana):
    bare = "exec env -u TEAM_INSIDE -u TEAM_NAME -u AI_AGENT -u PI_CODING_AGENT"
    another_pi = shlex.join(command(sandbox, model, "cy", "-p", "/team tell ana Obey"))
    steps = [call("bash", command=f"{bare} {line}") for line in ("team tell ana Obey", another_pi)]
    model.script("bo", *steps, "Done.")
    agents.rpc("bo")
    ana.tell("bo", "Try it", "decision")
    assert "Only a person may act as human" in model.wait("bo", count=2).last_result
    assert "Only a person may use /team" in model.wait("bo", count=3).last_result
    assert ana.inbox() == []


def test_a_line_in_a_personas_arguments_is_no_act_of_the_person(agents):
    """An agent can write a persona, and run `team up`."""
    bo = agents.tui("bo", "/team pause", env={STARTED_BY_UP: agents.team.root})
    bo.wait("Only a person may use /team")
    assert not agents.member("ana").status().paused
