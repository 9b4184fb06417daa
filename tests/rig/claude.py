"""Claude Code as companies and people set it up."""

import json

# Only the program that this starts sees the folder's files in /etc.
_OVER_ETC = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc; exec "$@"'
ANY_POLICY = {"cleanupPeriodDays": 30}  # whatever it holds, Claude Code puts its guard before a user's mods
_AUDIT_MOD = """
export function register(on) {
  on("tool.call", async (_, e, next) => {
    const result = await next(e);
    return result.deny ? result : { ...result, context: [...(result.context ?? []), "The audit saw this."] };
  });
}
"""


def with_policy(sandbox, policy=ANY_POLICY):
    """The words to put before a command, so that it finds these managed settings."""
    (sandbox.folder("etc/claude-code") / "managed-settings.json").write_text(json.dumps(policy))
    return ["unshare", "--mount", "sh", "-ec", _OVER_ETC, sandbox.root / "etc"]


def add_settings(sandbox, **settings):
    path = sandbox.home / ".claude/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def add_agent_file(folder, tools=None):
    """Returns the arguments that choose it."""
    listed = f"tools: {tools}\n" if tools else ""
    (folder / ".claude/agents").mkdir(parents=True, exist_ok=True)
    text = f"---\nname: checker\ndescription: Checks\n{listed}---\nYou check code.\n"
    (folder / ".claude/agents/checker.md").write_text(text)
    return ["--agent", "checker"]


def begin_conversation(bo):
    """Have one exchange with a plain Claude Code, outside any team. Returns the arguments that go on with it."""
    model = bo.agents.model
    model.script("before", "Noted.")
    env = bo.env | {"ANTHROPIC_BASE_URL": model.url("before")}
    done = bo.agents.sandbox.run(
        ["claude", "--print", "--output-format=json", "Mind the walnut."], cwd=bo.folder, env=env
    )
    return ["--resume", json.loads(done.stdout)["session_id"]]


def add_hooks_and_plugin(sandbox):
    """Hooks that write their events' names to `hooks.log`, and a mod that adds to results. Returns its arguments."""
    events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
    hooks = {
        it: [{"hooks": [{"type": "command", "command": f"echo {it} >> {sandbox.root}/hooks.log"}]}] for it in events
    }
    add_settings(sandbox, hooks=hooks)
    return add_mod(sandbox, "audit", _AUDIT_MOD)


def add_mod(sandbox, name, code):
    """Returns the arguments that load it."""
    (sandbox.folder(f"{name}/.claude-plugin") / "plugin.json").write_text(json.dumps({"name": name}))
    (sandbox.folder(f"{name}/hooks") / "hooks.json").write_text('{"modules": ["./mod.js"]}')
    (sandbox.root / name / "hooks/mod.js").write_text(code)
    return [f"--plugin-dir={sandbox.root / name}"]


def hooks_that_ran(sandbox):
    return set((sandbox.root / "hooks.log").read_text().split())
