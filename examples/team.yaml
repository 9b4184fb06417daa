# Put a file like this at the top of your checkout, and run `team up`. Every key is optional.
check: pytest -q  # must pass before work lands. It runs agents' code as you, outside their sandboxes
setup: uv sync  # runs in each new worktree
copy: [.env]  # ignored files that each worktree needs
timeout: 45m  # for one run of the check or the setup
env:  # for the check and the setup
  APP_ENV: test

members:
  - harness: claude  # named claude and claude-2, and labelled dev
    count: 2
    args: [--permission-mode, acceptEdits]
  - name: reviewer
    harness: codex
    labels: [review]  # so it is asked to approve each change
    systemPrompt: Ask for changes if a new behaviour has no test.
