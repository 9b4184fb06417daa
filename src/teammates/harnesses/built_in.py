"""These are the catalog's entries for the harnesses that come with this package."""

from teammates.harnesses.claude import start as claude
from teammates.harnesses.claude import versions as claude_versions
from teammates.harnesses.codex import start as codex
from teammates.harnesses.entry import Abilities, Harness, on_acp
from teammates.harnesses.opencode import start as opencode
from teammates.harnesses.pi import start as pi
from teammates.harnesses.qwen import start as qwen

_EVERYTHING = Abilities(
    steers=True,
    ends_runs=True,
    stops_edits=True,
    reports_compaction=True,
    bars_subagents=True,
    bars_subagent_commands=True,
    bars_subagent_scripts=True,
    reports_tokens=True,
    reports_cost=True,
)
_CODEX = _EVERYTHING._replace(through="its app-server", reports_cost=False)

HARNESSES = (
    Harness(
        name="pi",
        program="pi",
        oldest="1.3.0",
        install="npm install -g @earendil-works/pi-coding-agent",
        interactive=pi.with_extension,
        headless=pi.headless,
        resume=pi.resume,
        title="Pi",
        abilities=_EVERYTHING._replace(through="an extension", bars_subagents=None),
    ),
    Harness(
        name="claude",
        program="claude",
        oldest=claude_versions.OLDEST,
        install=claude_versions.INSTALL,
        probe=claude_versions.probe,
        update=claude_versions.update_command,
        interactive=claude.with_mod,
        headless=claude.headless,
        fallback=claude.with_mcp,
        resume=claude.resume,
        title="Claude Code",
        abilities=_EVERYTHING._replace(through="a mod", bars_subagent_scripts=False),
    ),
    Harness(
        name="codex",
        program="codex",
        oldest="0.160.0",
        install="npm install -g @openai/codex",
        interactive=codex.with_server,
        headless=codex.headless,
        fallback=codex.with_mcp,
        resume=codex.resume,
        title="Codex",
        abilities=_CODEX._replace(ends_runs=False),
        headless_abilities=_CODEX,
    ),
    Harness(
        name="opencode",
        program="opencode",
        oldest="1.18.33",
        install="npm install -g opencode-ai",
        interactive=opencode.with_plugin,
        headless=opencode.headless,
        fallback=opencode.with_mcp,
        resume=opencode.resume,
        title="OpenCode",
        abilities=_EVERYTHING._replace(through="a plugin", ends_runs=False),
        headless_abilities=Abilities(ends_runs=True, reports_tokens=True, reports_cost=True),
    ),
    Harness(
        name="gemini",
        program="gemini",
        oldest="0.72.0",
        install="npm install -g @google/gemini-cli",
        headless=on_acp(
            "gemini",
            "--acp",
            "--include-directories={attachments}",
            model_variable="GEMINI_MODEL",
            max_tokens_is_overflow=True,
            needs_trust=True,
        ),
        title="Gemini CLI",
        abilities=Abilities(reports_tokens=True),
    ),
    Harness(
        name="copilot",
        program="copilot",
        oldest="1.0.102",
        install="npm install -g @github/copilot",
        headless=on_acp(
            "copilot",
            "--acp",
            "--add-dir={attachments}",
            "--additional-mcp-config={tools}",  # it ignores a server that a session names
            model_variable="COPILOT_MODEL",
            server_settings={"tools": ["*"]},
        ),
        title="Copilot CLI",
        abilities=Abilities(reports_tokens=True),
    ),
    Harness(
        name="qwen",
        program="qwen",
        oldest="0.24.4",
        install="npm install -g @qwen-code/qwen-code",
        headless=qwen.headless,
        title="Qwen Code",
        abilities=Abilities(reports_tokens=True),
    ),
    Harness(
        name="kimi",
        program="kimi",
        oldest="2.1.0",
        install="npm install -g @moonshot-ai/kimi-code",
        headless=on_acp("kimi", "acp", model_in_session=True),
        title="Kimi Code",
        abilities=Abilities(reports_compaction=True),
    ),
    Harness(
        name="vibe",
        program="vibe-acp",
        oldest="3.0.2",
        install="uv tool install --upgrade mistral-vibe",
        headless=on_acp("vibe-acp", model_variable="VIBE_ACTIVE_MODEL", model_in_session=True),
        title="Mistral Vibe",
        abilities=Abilities(reports_tokens=True),
    ),
    Harness(
        name="codebuddy",
        program="codebuddy",
        oldest="2.192.0",
        install="npm install -g @tencent-ai/codebuddy-code",
        headless=on_acp(
            "codebuddy",
            "--acp",
            "--mcp-config={tools}",
            model_variable="CODEBUDDY_MODEL",
            server_settings={"defer_loading": False},  # or it spends a model call on finding each tool
        ),
        title="CodeBuddy Code",
    ),
    Harness(name="acp", program=None, headless=on_acp()),  # the user's arguments are the whole command
)
