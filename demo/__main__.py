"""Play one of the examples on real agents, and print what they do as it happens.

The agents get folders, settings and a team of their own under artifacts/, so your own Pi is not touched.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from demo import conversation, harnesses, stories
from demo.errors import DemoError
from demo.model import Model
from demo.pi import command
from demo.sandbox import PATH, Sandbox, artifact_folder, harness
from demo.shop import session
from demo.shop.parts import Parts
from teammates import TeamError
from teammates.text.escaping import visible

MODEL_HELP = "play it with a real model, whose key comes from the environment. It can run any command as you"


def main():
    """Returns the exit status: 0 if the story was played to its end, 1 if not, and 130 after Ctrl-C."""
    parser = argparse.ArgumentParser("scripts/demo", description=__doc__)
    parser.add_argument("story", nargs="?", choices=["shop", *stories.CAST], default="shop")
    parser.add_argument("--model", metavar="PROVIDER/ID", help=MODEL_HELP)
    parser.add_argument("--mix", action="store_true", help="have Claude Code and Codex do the shop's tasks")
    options = parser.parse_args()
    if options.mix and (options.model or options.story != "shop"):
        parser.error("--mix is for the shop, on the scripted model")
    try:
        run(options.story, options.model, options.mix)
    except (DemoError, TeamError, OSError, subprocess.SubprocessError) as error:
        print(visible(f"The story has stopped. {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def run(story, real_model, mix):
    """Play a story on the scripted model, unless `real_model` names another."""
    folder = artifact_folder(f"demo-{story}")
    with closing(Model()) as model, closing(Sandbox()) as sandbox:
        if real_model:
            print(f"Model: {real_model}. Its key must be in the environment; your Pi's logins are not used.")
            use_own_keys(sandbox)
            play_on_real_model(story, sandbox, folder, real_model)
            return
        print("Model: scripted, so no key is needed. The agents and the team are real. For a real model, see --help.")
        try:
            play_on_script(story, sandbox, folder, model, mix)
        finally:
            model.check()  # a fault of the script is the cause of whatever else has gone wrong


def play_on_real_model(story, sandbox, folder, model_name):
    if story == "shop":
        session.play(sandbox, folder, ["--", "--model", model_name])
    else:
        conversation.play(story, sandbox, folder, lambda _: [harness("pi"), "--model", model_name])


def play_on_script(story, sandbox, folder, model, mix):
    if story == "shop":
        harnesses.make_default(sandbox, model, "scripted", folder / "shop")
        model.always("scripted", Parts())
        session.play(sandbox, folder, ["claude", "codex", "pi@review"] if mix else [])
    else:
        stories.SCRIPTS[story](model)
        conversation.play(story, sandbox, folder, lambda name: command(sandbox, model, name))


def use_own_keys(sandbox):
    """Pass on the environment, and a copy of the providers that the user has defined. Pi's logins are left alone."""
    own = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "models.json"
    settings = sandbox.folder("agent")
    if own.exists():
        shutil.copy(own, settings)
    sandbox.env = {name: value for name, value in os.environ.items() if not name.startswith(("TEAM_", "PYTHONPATH"))}
    sandbox.env |= {"PATH": f"{PATH}:{os.environ['PATH']}", "PI_CODING_AGENT_DIR": str(settings)}


if __name__ == "__main__":
    sys.exit(main())
