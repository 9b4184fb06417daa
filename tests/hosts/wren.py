"""Wren is a harness with no model, for tests that are about processes. A request is a Python statement that it runs.

It cannot start while its folder has the file `broken`, nor resume while it has `forgetful`. With `asking` it never
joins, and with `toolless` it finds out a little after its join that it is blocked.
"""

import os
import select
import signal
import sys
import time

from teammates.harnesses.entry import Assignment, Harness, Launch
from teammates.host.loop import HostLoop


def start(assignment, persona, args):
    return Launch([sys.executable, "-u", __file__, str(assignment), *args])


WREN = Harness("wren", "python", interactive=start, headless=start, resume=lambda session: [f"--chat={session}"])


class Wren:
    harness = "wren"
    wakes = True
    injects_while_running = False
    is_headless = False
    tell_human = print

    def __init__(self, assignment, session):
        self.loop = HostLoop(self, assignment.folder, assignment.env)
        self.loop.session = session
        self.loop.join(assignment.join_as)
        if os.path.exists("toolless"):
            time.sleep(0.5)
            self.loop.blocked("it has no tools; give it some")
        else:
            self.loop.ready()

    def seat_changed(self):
        """`serve` looks at the seat each time."""

    def inject(self, injection):
        self.loop.seen(injection.ids)
        self.loop.record()
        for message in injection.messages:
            if message.kind in ("question", "task"):
                names = {"os": os, "sys": sys, "session": self.loop.session, "answer": "done"}
                exec(message.body, names)
                self.loop.agent.reply(str(names["answer"]), id=message.id)
        self.loop.run_ended()

    def serve(self):
        stop, writing = os.pipe()
        signal.signal(signal.SIGTERM, lambda *_: os.write(writing, b"."))
        while self.loop.agent and stop not in select.select([stop, self.loop.fileno()], [], [], self.loop.timeout())[0]:
            self.loop.pump()
        self.loop.close()


if __name__ == "__main__":
    chats = [word.removeprefix("--chat=") for word in sys.argv if word.startswith("--chat=")]
    if os.path.exists("broken") or (chats and os.path.exists("forgetful")):
        sys.exit("wren cannot start")
    if os.path.exists("asking"):
        signal.pause()
    Wren(Assignment.parse(sys.argv[1]), chats[0] if chats else f"chat-{os.getpid()}").serve()
