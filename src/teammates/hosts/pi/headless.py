"""Pi in RPC mode, with nobody at the screen. The extension does all the team's work; this only refuses dialogs."""

import json
import signal
import subprocess
import sys

from teammates.hosts.seat import Seat, refuse
from teammates.text.escaping import visible

seat = Seat.parse(sys.argv[1])
pi = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
assert pi.stdin and pi.stdout
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, lambda *_: pi.terminate())
seated = False
for event in (json.loads(line) for line in pi.stdout if line.startswith(b"{")):
    method = event.get("method") if event["type"] == "extension_ui_request" else None
    if method in ("select", "confirm", "input", "editor"):
        loop = seat.visit()
        refuse(loop, f"{event.get('title', '')} {event.get('message', '')}")
        loop.close()
        pi.stdin.write(
            json.dumps({"type": "extension_ui_response", "id": event["id"], "cancelled": True}).encode() + b"\n"
        )
        pi.stdin.flush()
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
