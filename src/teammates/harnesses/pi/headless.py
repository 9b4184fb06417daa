"""Pi in RPC mode, with nobody at the screen. The extension does all the team's work.

This only refuses dialogs, and begins a new conversation when the extension says that the context is full.
"""

import json
import os
import signal
import subprocess
import sys

from teammates.harnesses.pi import HEADLESS
from teammates.host.seat import Seat, refuse
from teammates.text.escaping import visible

seat = Seat.parse(sys.argv[1])
pi = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | {HEADLESS: "1"})
assert pi.stdout


def write(**command: object) -> None:
    assert pi.stdin
    pi.stdin.write(json.dumps(command).encode() + b"\n")
    pi.stdin.flush()


for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, lambda *_: pi.terminate())
seated = False
for event in (json.loads(line) for line in pi.stdout if line.startswith(b"{")):
    method = event.get("method") if event["type"] == "extension_ui_request" else None
    if method in ("select", "confirm", "input", "editor"):
        loop = seat.visit()
        refuse(loop, f"{event.get('title', '')} {event.get('message', '')}")
        loop.close()
        write(type="extension_ui_response", id=event["id"], cancelled=True)
    elif method == "setStatus" and event["statusKey"] == "team-overflow":
        write(type="new_session")
    elif event.get("command") == "new_session" and (not event["success"] or event["data"]["cancelled"]):
        print("The context is full, and Pi would not begin a new conversation.", flush=True)
        pi.terminate()
    elif method == "setStatus" and event["statusKey"] == "team":
        if seated and not event.get("statusText"):  # it has left, or was taken over
            pi.terminate()
        seated = seated or bool(event.get("statusText"))
    elif method == "notify":
        print(visible(event["message"]), flush=True)
    elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
        said = [part["text"] for part in event["message"]["content"] if part["type"] == "text"]
        if text := event["message"].get("errorMessage") or "\n".join(said):
            print(visible(text), flush=True)
sys.exit(pi.wait() not in (0, 128 + signal.SIGTERM))
