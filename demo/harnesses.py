"""This module sets up each harness but Pi as a user would, but on the scripted model.

Each one's function prepares the sandbox's home for one agent in one folder, and returns the variables to start it with.
"""

import json

from demo import pi


def make_default(sandbox, model, agent, checkout):
    """Have Pi, Claude Code and Codex use the scripted model with no arguments, in a checkout and its worktrees."""
    pi.command(sandbox, model, agent)
    settings = pi.SETTINGS | {"defaultProvider": agent, "defaultModel": "m1"}
    (sandbox.home / ".pi/agent/settings.json").write_text(json.dumps(settings))
    sandbox.env["PI_OFFLINE"] = "1"
    for set_up in (claude, codex):
        sandbox.env |= set_up(sandbox, model, agent, checkout)


def claude(sandbox, model, agent, folder):
    state = sandbox.home / ".claude.json"
    projects = json.loads(state.read_text())["projects"] if state.exists() else {}
    projects[str(folder)] = {"hasTrustDialogAccepted": True}
    state.write_text(json.dumps({"hasCompletedOnboarding": True, "projects": projects}))
    settings = {"promptSuggestionEnabled": False}
    (sandbox.folder("home/.claude") / "settings.json").write_text(json.dumps(settings))
    return {
        "ANTHROPIC_BASE_URL": model.url(agent),
        "ANTHROPIC_AUTH_TOKEN": "dummy",
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


def codex(sandbox, model, agent, folder):
    is_oldest = "/.tools/oldest/" in sandbox.env["PATH"]  # Codex gives no `apply_patch` to a model newer than itself
    (sandbox.folder("home/.codex") / "config.toml").write_text(f"""
model = "{"gpt-6-astra" if is_oldest else "gpt-6.3-astra"}"
model_provider = "mock"
check_for_update_on_startup = false
sandbox_workspace_write.exclude_slash_tmp = true  # the scratch home is there, and a real one is not
projects."{folder}".trust_level = "trusted"

[model_providers.mock]
name = "mock"
base_url = "{model.url(agent)}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
request_max_retries = 0
stream_max_retries = 0
""")
    return {"MOCK_KEY": "dummy"}


def opencode(sandbox, model, agent, folder):
    options = {"baseURL": model.url(agent) + "/v1", "apiKey": "dummy"}
    limit = {"context": 1_000_000, "output": 32_000}  # on ACP, it reports no cost for a model of unknown size
    models = {"m": {"name": "m", "cost": {"input": 10, "output": 100}, "limit": limit}, "m2": {"name": "m2"}}
    config = {
        "$schema": "https://opencode.ai/config.json",
        "model": "mock/m",
        "autoupdate": False,
        "permission": {"bash": {"*": "allow", "touch *": "ask"}},
        "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
    }
    (sandbox.folder("home/.config/opencode") / "opencode.json").write_text(json.dumps(config))
    return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_fetch_retries": "0"}


def gemini(sandbox, model, agent, folder):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"name": "gemini-2.5-flash"},
    }
    (sandbox.folder("home/.gemini") / "settings.json").write_text(json.dumps(settings))
    (sandbox.folder("home/.gemini/policies") / "ours.toml").write_text("""
[[rule]]
toolName = "run_shell_command"
commandPrefix = ["sh", "sleep"]
decision = "allow"
priority = 100
""")
    return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model.url(agent)}


def trust_in_gemini(sandbox, folder):
    """What a user does when they are told to. The other agents on ACP work in a folder that they have never seen."""
    (sandbox.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(folder): "TRUST_FOLDER"}))


def copilot(sandbox, model, agent, folder):
    return {
        "COPILOT_PROVIDER_BASE_URL": model.url(agent) + "/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "m",
        "COPILOT_OFFLINE": "true",
    }


def qwen(sandbox, model, agent, folder):
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "tools": {"approvalMode": "default"},  # in its own default a model judges each call, which no script can play
        "permissions": {"allow": ["Bash(sh *)", "Bash(sleep *)"]},
        "memory": {"enableManagedAutoMemory": False},  # or it calls the model again after each run
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
    }
    (sandbox.folder("home/.qwen") / "settings.json").write_text(json.dumps(settings))
    return {"OPENAI_BASE_URL": model.url(agent) + "/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "m"}


def kimi(sandbox, model, agent, folder):
    # It ignores the allow rules in its settings. In this mode it asks only about a command that it finds dangerous.
    (sandbox.folder("home/.kimi-code") / "config.toml").write_text(f"""
default_permission_mode = "yolo"
providers.mock = {{ type = "openai", base_url = "{model.url(agent)}/v1", api_key = "dummy" }}
models.m2 = {{ provider = "mock", model = "m2", max_context_size = 262144 }}
""")
    return {
        "KIMI_MODEL_NAME": "m",
        "KIMI_MODEL_BASE_URL": model.url(agent) + "/v1",
        "KIMI_MODEL_API_KEY": "dummy",
        "KIMI_MODEL_PROVIDER_TYPE": "openai",
    }


def vibe(sandbox, model, agent, folder):
    (sandbox.folder("home/.vibe") / "config.toml").write_text(f"""
active_model = "m"
enable_telemetry = false
enable_update_checks = false
tools.bash.allowlist = ["sh", "sleep"]

[[providers]]
name = "mock"
api_base = "{model.url(agent)}/v1"
api_key_env_var = "MOCK_KEY"
api_style = "openai"
backend = "generic"

[[models]]
name = "m"
alias = "m"
provider = "mock"

[[models]]
name = "m2"
alias = "m2"
provider = "mock"
""")
    return {"MOCK_KEY": "dummy"}


def codebuddy(sandbox, model, agent, folder):
    settings = {"permissions": {"allow": ["Bash(sh:*)", "Bash(sleep:*)"]}}
    (sandbox.folder("home/.codebuddy") / "settings.json").write_text(json.dumps(settings))
    return {
        "CODEBUDDY_BASE_URL": model.url(agent) + "/v1",
        "CODEBUDDY_API_KEY": "dummy",
        "CODEBUDDY_MODEL": "m",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
