"""Play one of the examples on real Pi agents, and print their conversation as it happens.

The agents get folders, settings and a team of their own under artifacts/, so your own Pi is not touched.
"""

import argparse
import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

from demo import stories
from demo.errors import DemoError
from demo.model import Model
from demo.pi import PiRpc, command
from demo.sandbox import PATH, Sandbox, artifact_folder, harness
from teammates import Team, TeamError
from teammates.text.escaping import visible

MODEL_HELP = "play it with a real model, whose key comes from the environment. It can run any command as you"
KINDS_THAT_WAKE_NOBODY = ("note", "update", "fyi")


def main():
    """Returns the exit status: 0 if the story was played to its end, 1 if not, and 130 after Ctrl-C."""
    parser = argparse.ArgumentParser("scripts/demo", description=__doc__)
    parser.add_argument("story", nargs="?", choices=stories.CAST, default="forex")
    parser.add_argument("--model", metavar="PROVIDER/ID", help=MODEL_HELP)
    options = parser.parse_args()
    try:
        run(options.story, options.model)
    except (DemoError, TeamError, OSError, subprocess.SubprocessError) as error:
        print(visible(f"The story has stopped. {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def run(story, real_model):
    """Start the story's agents, on the scripted model unless `real_model` names another, and play it."""
    folder = artifact_folder(f"demo-{story}")
    with closing(Model()) as model, closing(Sandbox()) as sandbox, Team(story, folder, create=True) as team:
        if real_model:
            print(f"Model: {real_model}. Its key must be in the environment; your Pi's logins are not used.")
            use_own_keys(sandbox)
        else:
            print("Model: scripted, so no key is needed. Pi and the team are real. For a real model, see --help.")
            stories.SCRIPTS[story](model)
        sandbox.env["TEAM_HOME"] = str(folder)
        sandbox.team("setup", "pi")
        prompt = stories.stage(story, folder)
        cast = {}
        for name in stories.CAST[story]:
            argv = [harness("pi"), "--model", real_model] if real_model else command(sandbox, model, name)
            cast[name] = PiRpc(sandbox, [*argv, "--team-channel", team.name], cwd=folder / name)
        play(team, cast, prompt)
        model.check()
    for page in folder.glob("*/index.html"):
        print(f"The page: {page}")
    print(f"Their folders and mail: {folder}")


def use_own_keys(sandbox):
    """Pass on the environment, and a copy of the providers that the user has defined. Pi's logins are left alone."""
    own = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "models.json"
    settings = sandbox.folder("agent")
    if own.exists():
        shutil.copy(own, settings)
    sandbox.env = {name: value for name, value in os.environ.items() if not name.startswith(("TEAM_", "PYTHONPATH"))}
    sandbox.env |= {"PATH": f"{PATH}:{os.environ['PATH']}", "PI_CODING_AGENT_DIR": str(settings)}


def play(team, cast, prompt):
    """Give the prompt to the first agent, and print the team's mail until all have come to rest."""
    bell = team.listen()
    for name, pi in cast.items():
        pi.shows(f"[{name}]")  # Pi shows the agent's name once it has joined
    first_name, first_pi = next(iter(cast.items()))
    show(f"you → {first_name}", prompt)
    first_pi.prompt(prompt)
    last_event = 0
    over = False
    while not over:
        bell.sleep(1)  # an agent that dies rings no bell, so look again every second
        bell.drain()
        has_run = any(event["type"] == "agent_settled" for event in first_pi.events)
        over = has_run and is_at_rest(team, cast)
        for event in team.events(last_event):
            last_event = event.number
            report(team, event)
    show(f"{first_name} → you", first_pi.send("get_last_assistant_text")["text"] or "")
    print()
    for pi in cast.values():
        pi.quit()


def is_at_rest(team, cast):
    """Whether all the agents are idle, with no mail on its way that would wake one."""
    last_event = team.last_event()
    for message in team.history():
        states = [receipt.state for name, receipt in message.receipts.items() if name in cast]
        if "queued" in states and message.kind not in KINDS_THAT_WAKE_NOBODY:
            return False
    all_idle = all(team.profile(name).status == "idle" for name in cast)
    # If anything happened meanwhile, the mail and the statuses were not seen at the same moment.
    return all_idle and team.last_event() == last_event


def report(team, event):
    """Print an event that is a message, and stop the story at one that it cannot get past."""
    if event.event in ("send", "reply", "notice"):
        show(f"{event.sender} → {', '.join(event.to)}  {event.kind}  {event.id}", team.show(event.id).body)
    elif event.event in ("error", "offline", "held"):
        raise DemoError(f"{event.member}: {event.event}: {event.detail}")


def show(title, text):
    """Print a title, and under it the first twelve lines of the text."""
    body = "\n".join(textwrap.fill(line, 100) for line in visible(text).splitlines()[:12])
    print(f"\n{title}\n{textwrap.indent(body, '    ')}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
