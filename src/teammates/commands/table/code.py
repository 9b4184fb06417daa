"""These commands are for the team's code."""

from teammates.commands.spec import CLI, Arg, Command, Section

REPO_OPTIONS = (
    Arg(
        "--check",
        "what must pass before work lands. It runs agents' code as you, outside their sandboxes",
        metavar="CMD",
    ),
    Arg("--red", "the check fails now, and mending that is the job", "flag"),
    Arg("--setup", "run this in each new worktree, and again when a lock file changes", metavar="CMD"),
    Arg("--copy", "ignored files that each worktree needs; may repeat", "list", metavar="GLOB", completes="file"),
    Arg("--review", "have each change approved by a member, a @label or human", metavar="TO", completes="address"),
    Arg("--branch", "the team's branch; else team/TEAM/main", metavar="NAME"),
    Arg("--remote", "land by pushing to this git remote, as several machines must", metavar="NAME"),
)
BACKLOG = Arg("file", "a Markdown list, or a JSON list; - for standard input", completes="file")
PLAN_OPTIONS = (
    Arg("--to", "the label whose members take the tasks; else @dev", metavar="@LABEL", completes="address"),
    Arg("--limit", "stop and time out a task after this much work on it, such as 30m", metavar="TIME"),
)

SECTION = Section(
    "Code",
    (
        Command(
            "repo",
            "Tie a team to this git repository, or take in your new commits",
            REPO_OPTIONS,
            "team repo --check 'pytest -q' --review @review",
            CLI,
        ),
        Command(
            "plan",
            "Send a backlog as tasks; run it again to send what is new, changed or failed",
            (
                BACKLOG,
                *PLAN_OPTIONS,
                Arg("--wait", "wait until all have ended; exit with 5 unless all were answered", "flag"),
            ),
            "team plan TODO.md --wait",
            CLI,
        ),
        Command(
            "land",
            "Propose the edits in a worktree that no task asked for",
            (
                Arg("text", "what they do, for the commit's message", "text", optional=True),
                Arg("--wait", "wait this long for them to land", "number", metavar="SECONDS"),
                Arg("--set-aside", "take them out of the folder instead, and keep them on a branch", "flag"),
            ),
            "team land 'Fix a typo in the README' --wait 600",
            needs_seat=True,
        ),
        Command(
            "diff",
            "Show what a task has changed",
            (
                Arg("id", "the task, its answer or its review", completes="message"),
                Arg("--stat", "only list the files", "flag"),
                Arg("--log", "show instead what its last check printed", "flag"),
            ),
            "team diff 4b5a67",
        ),
    ),
)
