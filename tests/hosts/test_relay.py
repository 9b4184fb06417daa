"""The plugins' end of the pipe, in the project's Node."""

import json
from pathlib import Path

from demo.sandbox import harness
from teammates import hosts

FAILS_TWICE = """
import { Relay } from "./relay.mjs";
const told = [];
let tries = 0;
await new Relay({
  open() {
    if (++tries < 3) throw new Error("no process");
    return { write() {}, read: () => new Promise(() => {}) };
  },
  after: (ms, action) => setImmediate(action),
  notify: ({ text }) => told.push(text),
  started: () => console.log(JSON.stringify({ tries, told: told.length })),
}).start();
"""


def test_a_start_that_fails_is_tried_again_and_the_human_is_told_once(sandbox):
    (sandbox.root / "relay.mjs").write_text(Path(hosts.__file__).with_name("relay.js").read_text())
    (sandbox.root / "try.mjs").write_text(FAILS_TWICE)
    done = sandbox.run([harness("node"), sandbox.root / "try.mjs"])
    assert json.loads(done.stdout) == {"tries": 3, "told": 1}, done.stderr
