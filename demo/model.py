"""The scripted model is a server on loopback that answers from a script, and records all that it is asked.

Each agent has its own base URL and its own script. A step of a script is a `Reply`, a string to say, a `Gate`,
or a function from the `Request` to any of these.
"""

import contextlib
import json
import threading
import traceback
from collections import defaultdict, deque
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from demo.dialects import DIALECTS
from demo.errors import DemoError, Malformed
from demo.script import DONE, WAIT_SECONDS, Call, Gate, IfCalled, Reply, Request, Turn, call, error, say

__all__ = ["DONE", "Call", "Gate", "Model", "Reply", "Request", "Turn", "call", "error", "say"]


class Model:
    def __init__(self):
        self.log = []  # every request, asides too, in order of arrival
        self.faults = []  # a script that ran out or raised, or a request that a provider would refuse
        self.aside = "A summary."  # the step that answers every request without tools
        self._scripts = defaultdict(deque)
        self._defaults = {}
        self._holds = []
        self._changed = threading.Condition()
        self._server = serve(self)
        self.port = self._server.server_port

    def url(self, agent):
        """The agent's base URL, without a provider's own part such as /v1."""
        return f"http://127.0.0.1:{self.port}/{quote(agent)}"

    def script(self, agent, *steps):
        """Add steps to the agent's script. Each answers one request."""
        self._scripts[agent].extend(steps)

    def always(self, agent, step):
        """Answer with `step` whenever the agent's script has run out, which is otherwise a fault."""
        self._defaults[agent] = step

    def requests(self, agent):
        """The agent's requests so far, without asides."""
        return [request for request in list(self.log) if request.agent == agent and not request.aside]

    def wait(self, agent, match="", *, count=1, timeout=WAIT_SECONDS):
        """The agent's `count`th request, past or future, that has `match` in its news or satisfies `match(request)`."""
        fits = match if callable(match) else lambda request: match in request.news

        def found():
            return [request for request in self.requests(agent) if fits(request)][count - 1 :]

        with self._changed:
            self._changed.wait_for(lambda: found() or self.faults, timeout)
        self.check()
        if not found():
            raise DemoError(f"{agent} made no request #{count} with {match!r}, only:\n{self.describe(agent)}")
        return found()[0]

    def check(self):
        """Raise an error if there has been a fault."""
        if self.faults:
            raise DemoError("\n".join(self.faults))

    def describe(self, agent):
        """What was new in each of the agent's requests, for an error message."""
        numbered = enumerate(self.requests(agent), 1)
        return "\n".join(f"--- {number}\n{request.news[:2000]}" for number, request in numbered)

    def close(self):
        for hold in self._holds:
            hold.release()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        """Record a request, and return the `Reply` that the script gives to it."""
        with self._changed:
            step = self._next_step(request)
            if step is None:
                self.faults.append(f"{request.agent}'s script ran out at:\n{request.news[:2000]}")
            self.log.append(request)
            self._changed.notify_all()
        try:
            reply = self._play(error(400, "the script ran out") if step is None else step, request)
        except Exception:
            self.note_fault(f"{request.agent}'s script raised:\n{traceback.format_exc()}")
            return error(400, "the script raised")
        return replace(reply, calls=[request.as_offered(each) for each in reply.calls])

    def note_fault(self, text):
        with self._changed:
            self.faults.append(text)
            self._changed.notify_all()

    def _next_step(self, request):
        if request.aside:
            return self.aside
        script = self._scripts[request.agent]
        while script:
            step = script.popleft()
            if not isinstance(step, IfCalled) or step.fits(request):
                return step
        return self._defaults.get(request.agent)

    def _play(self, step, request):
        while not isinstance(step, Reply):
            if isinstance(step, str):
                step = say(step)
            elif isinstance(step, Gate):
                self._holds.append(step)
                step.request = request
                step.arrived.set()
                step.released.wait()
                step = step.step
            else:
                step = step(request)
        return step


def serve(model, port=0):
    """Start a server for the model on loopback, in a thread of its own. Port 0 means any free port."""
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.model = model
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    return server


class Handler(BaseHTTPRequestHandler):
    """Answers a POST to /AGENT/PATH, in the dialect to which the path belongs."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, agent, path = (urlsplit(self.path).path + "/").split("/", 2)
        path = "/" + path.rstrip("/")
        dialect = next((dialect for dialect in DIALECTS if dialect.accepts(path)), None)
        if dialect is None:
            self.refuse(404, "no such endpoint")
            return
        body = json.loads(sent)
        try:
            request = replace(dialect.parse(body), agent=unquote(agent), path=path, body=body)
        except Malformed as problem:
            self.server.model.note_fault(f"A provider would refuse {unquote(agent)}'s request: {problem}")
            self.refuse(400, str(problem))
            return
        reply = self.server.model.answer(request)
        if reply.status == 200:
            self.respond(200, *dialect.render(reply, request))
        else:
            self.refuse(reply.status, reply.text)

    def do_GET(self):
        self.refuse(404, "no such endpoint")

    def refuse(self, status, text):
        kind = "invalid_request_error" if status == 400 else "api_error"  # harnesses retry the second
        failure = {"type": "error", "error": {"type": kind, "code": status, "message": text}}
        self.respond(status, "application/json", json.dumps(failure))

    def respond(self, status, content_type, text):
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a harness that is stopped or killed hangs up
            super().handle()

    def log_message(self, *_):
        pass
