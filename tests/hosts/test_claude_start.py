"""What is found out about Claude Code before it starts: whether its version suits, and whether it will load a mod."""

import json
import os

import pytest

from demo.sandbox import OLDEST, TOOLS, harness
from hosts.test_run import shadow
from rig.agents import Agent
from teammates.harnesses.claude import options, plugin, switches, versions
from teammates.harnesses.unpacking import unpack


@pytest.mark.parametrize(
    ("program", "command"),
    [
        ("/opt/homebrew/Caskroom/claude-code/2.1.1/claude", "brew upgrade --cask claude-code"),
        ("/opt/homebrew/Caskroom/claude-code@latest/2.1.1/claude", "brew upgrade --cask claude-code@latest"),
        ("/usr/lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe", "npm install -g @anthropic-ai/claude-code"),
        ("/u/.bun/install/global/node_modules/a/claude", "bun add -g @anthropic-ai/claude-code@latest"),
        ("/u/.local/share/pnpm/global/node_modules/a/claude", "pnpm add -g @anthropic-ai/claude-code@latest"),
        ("/u/.claude/local/node_modules/a/claude", "claude update"),
        ("/u/.local/share/claude/versions/2.1.1", "claude update"),
    ],
)
def test_the_advice_updates_the_copy_that_is_in_use(program, command):
    assert versions.update_command(program) == command


@pytest.mark.network
@pytest.mark.parametrize("folder", [TOOLS, pytest.param(OLDEST, marks=pytest.mark.long)], ids=["newest", "oldest"])
def test_the_probe_passes_the_mod_and_fails_one_that_needs_an_event_which_is_gone(sandbox, folder):
    def is_valid(files):
        argv = [folder / "claude", "plugin", "validate", unpack(str(sandbox.root), files)]
        return sandbox.run(argv).returncode == 0

    files = plugin.files()
    changed = {name: text.replace('"session.state"', '"session.gone"') for name, text in files.items()}
    assert (is_valid(files), is_valid(changed)) == (True, False)


@pytest.mark.long
@pytest.mark.parametrize("suits", [True, False])
def test_a_version_that_no_test_has_run_is_probed_and_falls_back_on_mcp(agents, sandbox, suits):
    refusal = "" if suits else "plugin) exit 1;;"
    env = shadow(
        sandbox, "claude", f'case $1 in --version) echo 9.0.0;; {refusal} *) exec {harness("claude")} "$@"; esac'
    )
    bo = Agent(agents, "claude", env=env)
    assert agents.team.profile("bo").wakes == suits
    if not suits:
        assert "9.0.0 does not suit this teammates" in bo.output()
        doctor = sandbox.run(["team", "doctor"], env={"PATH": env["PATH"].replace(str(TOOLS), "")})
        assert "9.0.0 does not suit this teammates" in doctor.stdout


@pytest.fixture
def write_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"CLAUDE_CONFIG_DIR": str(tmp_path / "user")})
    monkeypatch.setattr(switches, "_MANAGED", tmp_path / "etc")

    def write(files):
        for name, value in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(value if isinstance(value, str) else json.dumps(value))

    return write


OFF, ON = {"disableAllHooks": True}, {"disableAllHooks": False}


@pytest.mark.parametrize(
    ("files", "args", "cause"),
    [
        ({}, [], None),
        ({}, ["--safe-mode"], "--safe-mode"),
        ({}, ["--settings", json.dumps(OFF)], "in --settings"),
        ({"mine.json": OFF}, ["--settings=mine.json"], "in --settings"),
        ({"user/settings.json": OFF}, [], "in your own settings.json"),
        ({"user/settings.json": OFF}, ["--setting-sources", "project"], None),
        ({"user/settings.json": OFF, ".claude/settings.local.json": ON}, [], None),
        ({"user/settings.json": ON, ".claude/settings.json": OFF}, [], "in .claude/settings.json"),
        ({"user/settings.json": "{broken", ".claude/settings.json": "[]"}, [], None),
        ({"etc/managed-settings.json": OFF, "user/settings.json": ON}, [], "Ask your administrator"),
        ({"etc/managed-settings.d/1.json": {"allowManagedHooksOnly": True}}, [], "allowManagedHooksOnly"),
        ({"etc/managed-settings.json": {"pluginConfigs": None}}, [], None),
    ],
)
def test_the_setting_that_keeps_mods_out_is_named(tmp_path, write_settings, files, args, cause):
    write_settings(files)
    why = switches.why_mods_are_off(str(tmp_path), args)
    assert why is None if cause is None else cause in why


def test_an_option_is_taken_in_both_its_forms_but_not_from_the_prompt():
    words = ["--a", "1", "--ab=2", "--a=3", "--", "--a", "4"]
    assert options.take(words, "--a") == ("3", ["--ab=2", "--", "--a", "4"])
