"""The files in which people define agents for their harnesses, read as personas."""

import pytest

from teammates import Refused
from teammates.commands import given_persona, team_file
from teammates.commands.persona import Persona
from teammates.harnesses import restricting

PROMPT = "You check changes.\n\n---\ntools: not these\n```sh\nmake test\n```"
CLAUDE = f"""\
---
name: checker
description: "Checks changes: café code too"
tools: Read, Grep
model: sonnet
color: red
---

{PROMPT}
"""
CHECKER = Persona("checker", "Checks changes: café code too", PROMPT, model="sonnet", harness="claude")._replace(
    written_for="claude", tools=("Read", "Grep")
)
CODEX = """\
name = "scout"
description = "Finds code"
model = "gpt-5"
model_reasoning_effort = "high"
sandbox_mode = "read-only"
developer_instructions = '''
Find the code.
'''
[sandbox_workspace_write]
network_access = false
"""


@pytest.fixture
def load(tmp_path):
    def load(data, name="agent.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return given_persona.of_file(str(tmp_path / name))

    return load


def markdown(keys):
    return f"---\ndescription: Does it\n{keys}\n---\nDo it.\n"


@pytest.mark.parametrize(
    "data",
    [
        CLAUDE,
        CLAUDE.replace("\n", "\r\n"),
        CLAUDE.encode("utf-8-sig"),
        CLAUDE.encode("utf-16"),
        "\n" + CLAUDE.replace("---\nname", "--- \nname"),
        CLAUDE.replace('"', ""),
        CLAUDE.replace('"', "").replace("code too", 'code too\\n\\nExamples: <example>\nuser: "Hi"\nuser: x'),
        CLAUDE.replace('"', "").replace("Read, Grep", "\n  - Read\n  - Grep"),
        CLAUDE.replace("Read, Grep", '["Read", "Grep"]'),
        CLAUDE.replace("Read, Grep", "Read Grep  # no more"),
        CLAUDE.replace("tools: Read", "tools:Read"),
        CLAUDE.replace("tools: Read", "Tools:\u00a0Read"),
        CLAUDE.replace("tools: Read", "allowed-tools: Read"),
    ],
)
def test_every_way_to_save_it_gives_the_same_persona(load, data):
    assert load(data) == CHECKER


def test_codex_s_file_gives_its_instructions_its_model_and_its_sandbox(load):
    scout = load(CODEX.encode("utf-8-sig"), "any.toml")
    assert scout[:6] == ("scout", "Finds code", "Find the code.", None, "gpt-5", "high")
    expected = ['--config=sandbox_mode="read-only"', "--config=sandbox_workspace_write.network_access=false"]
    assert restricting.arguments(scout, "codex") == expected


@pytest.mark.parametrize(
    ("place", "keys", "harness"),
    [
        (".claude/agents/deep/a.md", "tools: read", "claude"),
        (".opencode/agent/a.md", "", "opencode"),
        (".config/opencode/agents/a.md", "", "opencode"),
        (".pi/agent/agents/a.md", "model: sonnet", "pi"),
        (".github/agents/a.agent.md", "", "copilot"),
        ("a.md", "model: inherit", "claude"),
        ("a.md", "tools: read, ls", "pi"),
        ("a.md", "mode: subagent", "opencode"),
        ("a.md", "tools:\n  write: false", "opencode"),
        ("a.md", "model: anthropic/claude-x", "opencode"),
        (".claude/agents/a.md", "harness: codex", "codex"),
    ],
)
def test_its_harness_follows_from_where_it_lies_and_what_it_holds(load, place, keys, harness):
    loaded = load(markdown(keys), place)
    assert (loaded.harness, loaded.name) == (harness, "a")
    assert loaded.model != "inherit"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("tools: '*'", []),
        ("tools:", ["--tools=", "--strict-mcp-config"]),
        ("tools: []", ["--tools=", "--strict-mcp-config"]),
        ("tools: Read, mcp__db__query", ["--tools=Read", "--strict-mcp-config"]),
        ("disallowedTools: Edit, Bash(git push *)", ["--disallowedTools=Edit", "--disallowedTools=Bash(git push *)"]),
        ("disallowedTools: mcp__*", ["--strict-mcp-config"]),
        ("permissionMode: plan", ["--permission-mode=plan"]),
        ("permissionMode: bypassPermissions", []),
        ("disallowed_tools: bash", ["--exclude-tools", "bash"]),
    ],
)
def test_a_limit_becomes_the_harness_s_own_options(load, keys, words):
    loaded = load(markdown(keys))
    assert restricting.arguments(loaded, loaded.harness) == words


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("a.md", "", "front matter"),
        ("a.md", "# Notes\n\nSome.\n", "front matter"),
        ("a.md", "---\nname: a\n", "front matter"),
        ("a.md", "---\ntitle: A post\n---\n", "gives nothing"),
        ("a.toml", "[project]\nname = 'x'\n", "gives nothing"),
        ("a.toml", "name = ", "not valid TOML"),
        ("a.toml", CODEX.replace("= ", "=\u00a0"), "no-break space"),
        ("a.toml", CODEX.replace("high", "high."), "such as low or high"),
        ("a.md", CLAUDE + "\0", "NUL"),
        ("a.yaml", "", "gives nothing"),
        ("a.yaml", "web:\n  - checker\n", "gives nothing"),
        ("a.md", CLAUDE.encode("cp1252"), "line 3"),
        ("a.md", markdown("tools: Read\ntools: Bash"), "given twice"),
        ("a.md", markdown("  tools: Read"), "start of its line"),
        ("a.md", markdown("tool: Read"), "may limit"),
        ("a.md", markdown("base: &base {tools: Read}\n<<: *base"), "may limit"),
        ("a.md", markdown("tools: [Read, Grep"), "names with commas"),
        ("a.md", markdown("hooks:\n  PreToolUse: [x]"), "may limit"),
        ("a.md", markdown("permission:\n  edit: never"), "allow, ask, deny"),
        ("a.md", markdown("permissions:\n  - {action: edit, effect: deny}"), "not a list"),
        ("a.md", markdown("tools: Read, Bash(git diff:*)"), "only whole tools"),
        ("a.md", markdown("tools: Read\nharness: codex"), "codex would not keep"),
        (".claude/agents/a.md", markdown("permission:\n  edit: deny"), "does not take"),
        (".opencode/agents/a.md", markdown("tools: read"), "no list of tools"),
        (".gemini/agents/a.md", markdown("tools: [read_file]"), "no way to hold gemini"),
        (".codebuddy/agents/a.md", markdown("tools: Read"), "no way to hold codebuddy"),
        (".kimi-code/agents/a.md", markdown("tools: Read"), "no way to hold kimi"),
        (".qwen/agents/a.md", markdown("approvalMode: plan"), "may limit"),
        (".vibe/agents/a.toml", 'description = "Reads"\nenabled_tools = ["grep"]', "only Codex's"),
        ("a.toml", f"{CODEX}[mcp_servers.db]\nenabled = false\n", "limits the agent"),
    ],
)
def test_a_file_that_gives_nothing_or_whose_limit_would_be_lost_is_refused(load, name, data, problem):
    with pytest.raises(Refused, match=problem):
        loaded = load(data, name)
        restricting.fitted(loaded, loaded.harness)


def test_on_another_harness_it_keeps_its_prompt_and_is_told_that_its_model_is_lost(load):
    fitted = restricting.fitted(load(markdown("model: sonnet\nskills: [x]")), "pi")
    assert (fitted.system_prompt, fitted.model) == ("Do it.", None)
    assert ["skills" in fitted.hints[0], "sonnet" in fitted.hints[1]] == [True, True]


@pytest.mark.parametrize(
    ("keys", "rules"),
    [
        ("permission: {team_*: allow, '*': deny}", [("*", "deny")]),
        ("tools: {'*': false, read: true}", [("*", "deny"), ("read", "allow")]),
        ("tools: {write: false}\npermissions: {edit: {'**/*': deny}}", [("edit", "deny")]),
        ("tools: {bash: false}\npermission: {'*': allow}", [("*", "allow"), ("bash", "deny")]),
        ("tools: {bash: true}\npermission: {bash: ask}", [("bash", "ask")]),
    ],
)
def test_in_opencode_no_rule_brings_back_a_tool_that_is_off_and_none_hides_the_team_s(load, keys, rules):
    config = restricting.opencode_config(load(markdown(keys)), {})
    assert [*config["agent"]["teammate"]["permission"].items()] == [*rules, ("team_*", "allow")]


def test_a_tool_list_in_a_persona_s_yaml_is_said_to_limit_nothing(load):
    assert "limits nothing" in load("name: a\ntools: [Read]\n", "a.yaml").hints[0]


def test_the_team_file_names_agent_files(load, tmp_path):
    load(CLAUDE, "my agents/checker.md")
    load(CODEX, "2.toml")
    load(markdown("model: opus"), "plain.md")
    members = """\
members:
  - my agents/checker.md
  - ana: 2.toml
  - {persona: 2.toml, labels: [review], count: 2}
  - {persona: plain.md, harness: pi}
  - {persona: plain.md, harness: pi, model: m2}
"""
    (tmp_path / "team.yaml").write_text(members)
    found = team_file.in_checkout(str(tmp_path)).members
    assert found[0] == CHECKER
    assert [(member.name, member.labels) for member in found[1:4]] == [("ana", None), *[("scout", ["review"])] * 2]
    assert [restricting.fitted(member, "pi").model for member in found[4:]] == [None, "m2"]


def test_pi_is_given_the_model_as_a_pattern(load):
    loaded = load(markdown("model: sonnet:high"), ".pi/agents/a.md")
    assert (loaded.model, loaded.args) == (None, ("--model", "sonnet:high"))


def test_a_shell_joins_with_one_and_is_told_that_its_limits_do_not_hold(sandbox):
    (sandbox.root / "checker.md").write_text(CLAUDE)
    joined = sandbox.team("join", "--persona", sandbox.root / "checker.md")
    assert (joined["name"], joined["about"]) == ("checker", CHECKER.description)
    assert "limits" in joined["remarks"][0]
