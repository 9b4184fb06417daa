"""`team mcp`, driven by the official client."""

import asyncio
import contextlib
import sys
from importlib.metadata import version

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.shared.exceptions import MCPError

from rig.project import CHECK, Project, write
from teammates.commands import tools


@contextlib.asynccontextmanager
async def client(sandbox, *words):
    """As from a client that passes no variables, so that the arguments must say it all."""
    args = ["-m", "teammates", "mcp", "--home", str(sandbox.team_home), *words]
    server = StdioServerParameters(
        command=sys.executable, args=args, cwd=sandbox.folder("editor"), env={"HOME": "/none"}
    )
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        session.greeting = await session.initialize()
        yield session


async def use(session, name, failing=False, **arguments):
    result = await session.call_tool(name, arguments)
    assert result.is_error == failing, result
    return result.content[0].text


def test_a_client_that_cannot_be_woken_asks_for_its_mail(agents, sandbox):
    ana = agents.member("ana")

    async def talk():
        async with client(sandbox, "--team", "local", "--as", "bo") as bo:
            assert "You are bo on local" in bo.greeting.instructions
            offered = {tool.name: tool.input_schema for tool in (await bo.list_tools()).tools}
            assert offered == {it["name"]: it["parameters"] for it in tools.definitions(True, False, [])}
            assert "Nothing has come yet." in await use(bo, "team_wait", timeout="0")
            assert bo.greeting.server_info.version == version("teammates")
            reading = {tool.name for tool in (await bo.list_tools()).tools if tool.annotations.read_only_hint}
            assert reading == {"team_roster", "team_info", "team_search"}

            assert "bo cannot be woken" in sandbox.run(["team", "--as", "ana", "ask", "bo", "Which port?"]).stdout
            [asked], note = agents.team.history(), ana.tell("bo", "The build is slow.")
            roster = await use(bo, "team_roster")
            assert "Mail is waiting (1)" in roster
            assert (note.body in roster, agents.state(note), agents.state(asked)) == (True, "seen", "queued")
            mail = await use(bo, "team_wait")
            assert ("| Which port?" in mail, "Mail is waiting" in mail, agents.state(asked)) == (True, False, "seen")
            assert "reminder" in await use(bo, "team_wait")
            await use(bo, "team_reply", body="8080")
            assert ana.wait(asked.id, 60).body == "8080"

            waiting = asyncio.ensure_future(use(bo, "team_wait"))
            await use(bo, "team_info")  # other tools are served meanwhile
            assert "under way" in await use(bo, "team_wait", failing=True)
            sent = await use(bo, "team_send", to="ana", kind="question", body="Which host?", wait=True)
            assert (sent.startswith("Sent "), "Not done" in sent) == (True, False)
            ana.ask("bo", "And the host?")
            assert "And the host?" in await waiting

            assert "ana" in await use(bo, "team_send", failing=True, to="anna", kind="note", body="x")
            assert "timeout must be" in await use(bo, "team_wait", failing=True, timeout="soon")
            with pytest.raises(MCPError, match="no tool"):
                await bo.call_tool("team_fly", {})

    asyncio.run(talk())
    assert agents.team.profile("bo").status == "offline"


def test_a_client_takes_work_from_its_label_while_it_waits(agents, sandbox):
    ana, _ = agents.member("ana"), agents.member("bo", labels=["qa"])

    async def talk():
        async with client(sandbox, "--team", "local", "--as", "bo") as bo:
            ana.ask("@qa", "Test it.", any=True)
            await use(bo, "team_info")
            assert (agents.team.profile("bo").status, agents.team.profile("bo").queued) == ("unknown", 0)
            assert "| Test it." in await use(bo, "team_wait")
            assert not agents.team.profile("bo").wakes

    asyncio.run(talk())


def test_a_wait_that_the_client_gave_up_on_takes_no_mail(agents, sandbox):
    async def talk():
        async with client(sandbox, "--team", "local") as editor:  # never the human: it is named after its folder
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(use(editor, "team_wait"), 0.3)
            await use(editor, "team_info")
            asked = agents.member("ana").ask("editor", "Still there?")
            await use(editor, "team_info")
            assert agents.state(asked) == "queued"
            assert "Still there?" in await use(editor, "team_wait")
            await use(editor, "team_leave")
            assert "no longer on the team" in await use(editor, "team_info", failing=True)

    asyncio.run(talk())


def test_a_second_server_takes_the_name_over_only_at_its_first_tool_call_and_the_first_is_told(agents, sandbox):
    async def talk():
        words = ("--team", "local", "--as", "bo")
        async with client(sandbox, *words) as old:
            async with client(sandbox, *words) as health_check:
                assert (await health_check.list_tools()).tools == (await old.list_tools()).tools
            assert "Nothing has come yet." in await use(old, "team_wait", timeout=0)
            async with client(sandbox, *words) as new:
                assert new.greeting.instructions == old.greeting.instructions
                assert "You are on a team, as bo" in await use(new, "team_join", failing=True)
                assert "taken over" in await use(old, "team_roster", failing=True)
                assert "no longer on the team" in await use(old, "team_roster", failing=True)
                agents.member("ana").ask("bo", "Which of you?")
                assert "Which of you?" in await use(new, "team_wait")

    asyncio.run(talk())


def test_a_client_s_work_lands_from_its_worktree_wherever_the_server_runs():
    async def talk(project):
        folder = project.worker("bo").folder
        ana = project.member("ana")
        async with client(project.machine, "--team", "t", "--as", "bo") as bo:
            offered = {tool.name for tool in (await bo.list_tools()).tools}
            assert offered & {"team_land", "team_claim"} == {"team_land"}
            first = ana.ask("bo", "First.", "task")
            second = ana.ask("bo", "Second.", "task", after=[first.id])
            assert f"Work in {folder}" in await use(bo, "team_wait")
            write(folder, {"new.txt": "BAD"})
            await use(bo, "team_reply", id=first.id, body="Done.")
            assert "return 1 of 3" in await use(bo, "team_wait")
            write(folder, {"new.txt": "good"})
            await use(bo, "team_reply", id=first.id, body="Done.")
            assert "| Second." in await use(bo, "team_wait")
            assert project.git("branch", "--show-current", cwd=folder) == f"team/t/task-{second.id}"
            assert (project.landed("new.txt"), (folder / "new.txt").read_text()) == ("good", "good")

    with contextlib.closing(Project()) as project:
        project.tie("--check", CHECK)
        asyncio.run(talk(project))


def test_a_client_is_told_only_of_mail_that_a_wait_would_bring(agents, sandbox):
    ana = agents.member("ana")

    async def talk():
        async with client(sandbox, "--team", "local", "--as", "bo") as bo:
            ana.tell("bo", "For your human", "fyi")
            agents.team.pause()
            first = ana.ask("bo", "One", "task")
            ana.ask("bo", "Two", "task")
            assert "Mail is waiting" not in await use(bo, "team_roster")
            agents.team.pause(False)
            assert "Mail is waiting (2)" in await use(bo, "team_roster")
            assert "Mail is waiting" not in await use(bo, "team_wait")
            assert "Mail is waiting (1)" in await use(bo, "team_reply", id=first.id, body="Done")

    asyncio.run(talk())


def test_a_client_that_has_read_an_answer_by_its_id_sends_no_part_of_a_canceled_task(agents, sandbox):
    ana, cy = agents.member("ana"), agents.member("cy")

    async def talk():
        async with client(sandbox, "--team", "local", "--as", "bo") as bo:
            task = ana.ask("bo", "Build it", "task")
            await use(bo, "team_wait")
            await use(bo, "team_send", to="cy", kind="task", body="Do a part")
            [part] = cy.pending()
            await use(bo, "team_wait", timeout=0)
            await use(bo, "team_inbox", id=cy.reply("Done", part.id).id)
            ana.cancel(task.id)
            more = {"to": "cy", "kind": "task", "body": "More"}
            assert "receive your mail first" in await use(bo, "team_send", failing=True, **more)
            await use(bo, "team_wait")
            await use(bo, "team_send", **more)

    asyncio.run(talk())
