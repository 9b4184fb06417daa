"""Play one of the examples on real Pi agents, and print their conversation as it happens.

The agents get folders, settings and a team of their own under artifacts/, so your own Pi is not touched.
"""

import argparse
import os
import shutil
import sys
import textwrap
from contextlib import closing
from pathlib import Path

from demo import stories
from demo.model import Model
from demo.sandbox import PATH, Sandbox, artifact_folder, harness
from rig.pi import PiRpc, command
from teammates import Team
from teammates.text.escaping import visible

REAL = "play it with a real model, whose key comes from the environment. It can run any command as you"


def main():
    parser = argparse.ArgumentParser("scripts/demo", description=__doc__)
    parser.add_argument("story", nargs="?", choices=stories.CAST, default="forex")
    parser.add_argument("--model", metavar="PROVIDER/ID", help=REAL)
    options = parser.parse_args()
    folder = artifact_folder(f"demo-{options.story}")
    with closing(Model()) as model, closing(Sandbox()) as sandbox, Team(options.story, folder, create=True) as team:
        if options.model:
            print(f"Model: {options.model}. Its key must be in the environment; your Pi's logins are not used.")
            use_own_keys(sandbox)
        else:
            print("Model: scripted, so no key is needed. Pi and the team are real. For a real model, see --help.")
            getattr(stories, options.story)(model)
        sandbox.env["TEAM_HOME"] = str(folder)
        sandbox.team("setup", "pi")
        prompt = stories.stage(options.story, folder)
        cast = {}
        for name in stories.CAST[options.story]:
            argv = [harness("pi"), "--model", options.model] if options.model else command(sandbox, model, name)
            cast[name] = PiRpc(sandbox, [*argv, "--team-channel", team.name], cwd=folder / name)
        play(team, cast, prompt)
        assert not model.faults, "\n".join(model.faults)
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


def say(title, text):
    body = "\n".join(textwrap.fill(line, 100) for line in visible(text).splitlines()[:12])
    print(f"\n{title}\n{textwrap.indent(body, '    ')}", flush=True)


def is_at_rest(team, cast):
    """Whether all are idle, with nothing on its way that would wake one."""
    last = team.last_event()
    mail = [it for it in team.history() if it.kind not in ("note", "update", "fyi")]
    coming = any(it.receipts[name].state == "queued" for it in mail for name in cast if name in it.receipts)
    return not coming and all(team.profile(name).status == "idle" for name in cast) and team.last_event() == last


def play(team, cast, prompt):
    bell, last, first = team.listen(), 0, next(iter(cast))
    for name, pi in cast.items():
        pi.shows(f"[{name}]")
    say(f"you → {first}", prompt)
    cast[first].prompt(prompt)
    over = False
    while not over:
        bell.sleep(1)  # a death rings no bell
        bell.drain()
        over = any(event["type"] == "agent_settled" for event in cast[first].events) and is_at_rest(team, cast)
        for event in team.events(last):
            last = event.number
            if event.event in ("send", "reply", "notice"):
                say(f"{event.sender} → {', '.join(event.to)}  {event.kind}  {event.id}", team.show(event.id).body)
            elif event.event in ("error", "offline", "held"):
                sys.exit(visible(f"The story has stopped. {event.member}: {event.event}: {event.detail}"))
    say(f"{first} → you", cast[first].send("get_last_assistant_text")["text"] or "")
    print()
    for pi in cast.values():
        pi.quit()


if __name__ == "__main__":
    try:
        main()
    except AssertionError as failure:
        sys.exit(visible(f"The story has stopped. {failure}"))
    except KeyboardInterrupt:
        sys.exit(130)
