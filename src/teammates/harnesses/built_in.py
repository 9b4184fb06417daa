"""These are the catalog's entries for the harnesses that come with this package."""

from teammates.harnesses.claude import start as claude
from teammates.harnesses.claude import versions as claude_versions
from teammates.harnesses.codex import start as codex
from teammates.harnesses.entry import Harness, on_acp
from teammates.harnesses.opencode import start as opencode
from teammates.harnesses.pi import start as pi

HARNESSES = (
    Harness(
        name="pi",
        program="pi",
        oldest="1.3.0",
        install="npm install -g @earendil-works/pi-coding-agent",
        interactive=pi.with_extension,
        headless=pi.headless,
        resume=pi.resume,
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
    ),
    Harness(name="acp", program=None, headless=on_acp()),  # the user's arguments are the whole command
)
