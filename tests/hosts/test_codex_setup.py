"""After `team setup codex`, a plainly started Codex joins from inside its conversation."""

import contextlib
import tomllib

import psutil
import pytest

from demo.model import DONE, call
from demo.sandbox import command_of, kill_tree
from demo.script import WAIT_SECONDS
from hosts import test_conformance as suite
from hosts.test_codex import configure
from rig.agents import Agent, reply
from rig.tmux import Terminal
from teammates.host.joining import JoinAs, Joining

LONG = pytest.mark.long
JOIN = call("team_join", team="local", name="bo")


# The settings


@pytest.mark.parametrize(
    "before",
    [
        b"",
        b"a = 1",
        b"a = 1\n\n\n# Mine.\n",
        b"\xef\xbb\xbfa = 1\r\n",
        b"[mcp_servers.teamwork]\ncommand = 'x'  # Mine.\n",
    ],
)
def test_the_user_s_settings_come_back_byte_for_byte(sandbox, before):
    real = sandbox.folder("dotfiles") / "codex.toml"
    real.write_bytes(before)
    real.chmod(0o640)
    (sandbox.folder("home/.codex") / "config.toml").symlink_to(real)
    sandbox.team("setup", "codex")
    assert "team" in tomllib.loads(real.read_text("utf-8-sig"))["mcp_servers"]
    sandbox.team("setup", "codex", "--remove")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (before, 0o640)


def test_a_file_that_we_made_is_renewed_and_leaves_no_trace(sandbox):
    path = sandbox.home / ".codex/config.toml"
    assert sandbox.team("setup", "codex") == {"harness": "codex", "path": str(path), "installed": True}
    assert "Already set up" in sandbox.run(["team", "setup", "codex"]).stdout
    written = path.read_text()
    path.write_text(written.replace('command = "', 'command = "/earlier'))
    sandbox.team("setup", "codex")
    assert path.read_text() == written
    sandbox.team("setup", "codex", "--remove")
    assert not path.parent.exists()


def test_renewing_keeps_what_the_user_has_added_to_our_table(sandbox):
    path = sandbox.home / ".codex/config.toml"
    sandbox.team("setup", "codex")
    edited = path.read_text().replace('"approve"', '"prompt"').replace("env_vars = [", 'env_vars = ["MINE",')
    edited += "disabled_tools = ['team_claim']\n[mcp_servers.team.tools.team_send]\napproval_mode = 'prompt'\n"
    path.write_text(edited.replace('command = "', 'command = "/earlier'))
    sandbox.team("setup", "codex")
    assert tomllib.loads(path.read_text()) == tomllib.loads(edited)
    assert "Already set up" in sandbox.run(["team", "setup", "codex"]).stdout


@pytest.mark.parametrize("header", ["\ufeff[mcp_servers.team]", "  [mcp_servers.team]", '[ mcp_servers."team" ]'])
def test_our_table_is_removed_however_an_editor_has_saved_it(sandbox, header):
    path = sandbox.home / ".codex/config.toml"
    sandbox.team("setup", "codex")
    path.write_text(path.read_text().replace("[mcp_servers.team]", header) + "[tui]\nanimations = false\n")
    sandbox.team("setup", "codex", "--remove")
    assert tomllib.loads(path.read_text("utf-8-sig")) == {"tui": {"animations": False}}


def test_the_folder_that_codex_home_names_stays_and_a_read_only_file_is_left_alone(sandbox):
    path = sandbox.folder("elsewhere") / "config.toml"
    env = {"CODEX_HOME": str(path.parent)}
    sandbox.team("setup", "codex", env=env)
    sandbox.team("setup", "codex", "--remove", env=env)
    assert list(path.parent.iterdir()) == []
    path.touch(0o444)
    assert "is read-only" in sandbox.team("setup", "codex", env=env, status=3)["error"]["message"]
    assert path.read_text() == ""


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("[mcp_servers.team]\ncommand = 'mine'\n", "not_ours"),
        ("mcp_servers = { docs = { command = 'x' } }\n", "bad_value"),
        ("mcp_servers = 1\n", "bad_value"),
        ("model = \n", "bad_value"),
    ],
)
def test_settings_that_cannot_take_our_table_are_left_alone(sandbox, text, code):
    path = sandbox.folder("home/.codex") / "config.toml"
    path.write_text(text)
    assert (sandbox.team("setup", "codex", status=3)["error"]["code"], path.read_text()) == (code, text)


@pytest.mark.network
@LONG
def test_our_table_is_known_after_codex_has_rewritten_the_file(sandbox):
    path = sandbox.home / ".codex/config.toml"
    sandbox.team("setup", "codex")
    path.write_text(f"{path.read_text()}\n[mcp_servers.team.tools.team_send]\napproval_mode = 'prompt'\n")
    assert sandbox.run(["codex", "mcp", "add", "docs", "--", "docs-server"]).returncode == 0
    assert "Already set up" in sandbox.run(["team", "setup", "codex"]).stdout
    sandbox.team("setup", "codex", "--remove")
    assert tomllib.loads(path.read_text()) == {"mcp_servers": {"docs": {"command": "docs-server"}}}


# Joining


def processes_of(sandbox):
    """The shared server is nobody's child once its first screen has gone, so it is known by its home."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("HOME") == str(sandbox.home):
                yield process


class PlainCodex(Agent):
    def __init__(self, agents, args=(), name="bo"):
        super().__init__(agents, "codex", name, start=False)
        sandbox = agents.sandbox
        configure(sandbox, "thread_unload_delay_secs = 1\nmcp_optional_startup_grace_ms = 20000")
        sandbox.team("setup", "codex")
        self.open_screen(*args)

    def open_screen(self, *args):
        self.terminal = Terminal(self.agents.sandbox, ["codex", *args], cwd=self.folder, env=self.env)
        self.process = self.terminal.process
        self.terminal.wait("default ·", timeout=120)  # the first start copies the server's program

    def is_told(self, text, *steps):
        """Returns its last model call."""
        model = self.agents.model
        count = len(model.requests(self.name)) + len(steps) + 1
        model.script(self.name, *steps, f"That was call {count}.")
        self.prompt(text)
        self.terminal.wait(f"That was call {count}.")
        return model.wait(self.name, count=count)


def end_shared_server(sandbox):
    for process in processes_of(sandbox):
        if "app-server" in command_of(process):
            kill_tree(process.pid)


@pytest.fixture
def plain(agents):
    yield lambda *args: PlainCodex(agents, args)
    end_shared_server(agents.sandbox)


def test_it_does_nothing_until_it_joins_and_is_then_woken(plain, agents, sandbox, model):
    bo = plain("--sandbox=danger-full-access")  # or its shell could reach no team in any case
    alone = bo.is_told("Mind the walnut.", call("team_roster"))
    assert ("You are not on a team." in alone.last_result, "You are bo" in alone.system) == (True, False)
    bo.is_told("Join local as bo.", JOIN)
    agents.becomes("bo", "idle")

    env = " ".join(f"{name}={sandbox.env[name]}" for name in ("PATH", "HOME", "TEAM_HOME"))
    ana = agents.member("ana")
    ana.claim(str(bo.folder / "held.py"))
    steps = [bo.shell(f"env -i {env} team allow --all"), bo.write(bo.folder / "held.py"), bo.shell("true")]
    model.script("bo", *steps, reply("They pass."), "I have replied.")
    agents.reaches(ana.ask("bo", "Do the tests pass?"), "answered")
    bo.terminal.wait("I have replied.")
    woken = model.requests("bo")[-1]
    assert "Mind the walnut." in woken.text
    assert ((woken.system + woken.text).count("You are bo on local"), "You are bo on local" in woken.system) == (
        1,
        True,
    )
    assert ("Do not edit" in woken.text, "Only a person may run" in woken.text) == (True, True)

    model.script("bo", call("team_leave"), JOIN, "I may not.")
    ana.tell("bo", "Leave, and come back with a new allowance.", "decision")
    bo.terminal.wait("I may not.")
    assert "only when your user has asked" in model.requests("bo")[-1].last_result

    bo.is_told("Join again.", JOIN)
    agents.becomes("bo", "idle")
    bo.process.terminate()
    agents.becomes("bo", "offline")


@LONG
def test_it_is_offline_once_codex_closes_a_conversation_that_no_screen_shows(plain, agents, sandbox):
    bo = plain()
    bo.is_told("Join local as bo.", JOIN)
    agents.becomes("bo", "idle")
    bo.command("/new")
    agents.becomes("bo", "offline")
    assert "You are not on a team." in bo.is_told("Who is there?", call("team_roster")).last_result


@LONG
def test_conversations_on_one_server_are_members_of_their_own_or_none(plain, agents, sandbox, model):
    bo = plain()
    bo.is_told("Join local as bo.", JOIN)
    first = bo.terminal
    bo.open_screen()
    assert "You are not on a team." in bo.is_told("Who is there?", call("team_roster")).last_result
    bo.is_told("Join local as cy.", call("team_join", team="local", name="cy"))
    ana = agents.member("ana")
    for name, terminal in (("bo", first), ("cy", bo.terminal)):
        model.script("bo", reply(), f"I am {name}.")
        assert ana.wait(ana.ask(name, "Who are you?").id, WAIT_SECONDS).sender == name
        terminal.wait(f"I am {name}.")
    bo.process.terminate()
    agents.becomes("cy", "offline")
    agents.becomes("bo", "idle")


@LONG
def test_its_model_can_tell_its_user_of_a_takeover(plain, agents):
    bo = plain()
    bo.is_told("Join local as bo.", JOIN)
    agents.becomes("bo", "idle")
    other = Joining(JoinAs("local", "bo"), str(bo.folder), {"TEAM_HOME": str(agents.sandbox.team_home)})
    with contextlib.closing(other.take_seat("mcp", wakes=False).team):
        assert "taken over" in bo.is_told("Who is there?", call("team_roster")).last_result


@LONG
def test_a_codex_with_a_server_of_its_own_is_told_what_works_instead(plain, agents):
    last = plain("--no-daemon").is_told("Join local as bo.", JOIN)
    assert "team run codex -- fork 0" in last.last_result
    assert "bo" not in [profile.name for profile in agents.team.roster()]


@LONG
def test_it_does_not_join_if_it_could_not_reply(plain, agents, sandbox):
    bo = plain()
    config = sandbox.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("env_vars =", 'disabled_tools = ["team_reply"]\nenv_vars ='))
    bo.open_screen()
    assert "Codex lacks its team tools" in bo.is_told("Join local as bo.", JOIN).last_result
    assert "bo" not in [profile.name for profile in agents.team.roster()]


@LONG
@pytest.mark.parametrize("route", ["codex", "codex-headless"])
def test_team_run_is_the_same_after_it(agents, sandbox, model, route):
    bo = Agent(agents, route, start=False)
    sandbox.team("setup", "codex")
    bo.start()
    model.script("bo", reply(), DONE)
    agents.reaches(agents.member("ana").ask("bo", "Hello?"), "answered")
    request = model.wait("bo")
    assert request.tool("team_join") not in request.tools


CHECKS = [
    suite.test_it_reports_what_it_spends_and_counts_nothing_twice,
    suite.test_mail_for_a_busy_agent_is_seen_only_once_it_is_in_the_context,
    suite.test_mail_that_comes_during_the_last_words_of_a_run_arrives_once,
    suite.test_a_closing_reply_and_a_wait_cost_only_the_calls_that_the_catalog_says,
    suite.test_an_answer_in_prose_gets_one_reminder,
    suite.test_a_cancel_stops_the_run_and_the_model_is_told,
    suite.test_thirty_wakes_need_no_human,
    suite.test_a_question_reaches_a_run_of_the_human_s_and_a_task_waits,
    suite.test_esc_loses_nothing_and_holds_mail_until_the_human_types,
    suite.test_mail_never_answers_a_dialog,
    suite.test_a_no_at_a_dialog_holds_mail_until_the_human_types,
    suite.test_after_a_compaction_it_is_told_its_team_and_its_debts_again,
]


@pytest.fixture(scope="module")
def stage():
    with suite.Stage("codex") as stage:
        stage.bo.quit()
        stage.callback(end_shared_server, stage.agents.sandbox)
        stage.bo = PlainCodex(stage.agents)
        stage.bo.is_told("Join local as bo.", JOIN)
        stage.expected = 2
        stage.settle()
        yield stage


@pytest.mark.network
@LONG
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_it_conforms(stage, check):
    check(stage)
