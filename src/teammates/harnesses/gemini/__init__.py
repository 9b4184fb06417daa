"""Gemini CLI, headless by the Agent Client Protocol. Its terminal UI has no way to be woken."""
