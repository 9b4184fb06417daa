// The pipe's client, against real child processes. `test_pipe_client.py` runs this, and gives it PYTHON.
// Only the clock is the test's own, so that no test waits for a time-out.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";
import { spawnHost } from "../../src/teammates/host/node.js";
import { Pipe } from "../../src/teammates/host/pipe.js";
import { Runs } from "../../src/teammates/host/runs.js";

const REAL_HOST = [process.env.PYTHON, "-P", "-m", "teammates.pi_host"];

/** A child that does what each call says: it can print anything, die, or never answer. */
const PUPPET = [
  process.execPath,
  "--eval",
  `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { type, call, text } = JSON.parse(line);
    if (type === "print") process.stdout.write(text);
    if (type === "die") process.stderr.write(text, () => process.exit(3));
    if (type === "echo" || type === "quit") console.log(JSON.stringify({ type: "result", call, value: text }));
    if (type === "quit") process.exit(0);
  });`,
];

/** Starts a client. `argv` may be a function of how many starts have been tried. */
function startClient(t, argv) {
  const client = { pushes: [], timers: new Set(), children: [], tries: 0, happened: new EventEmitter() };
  client.notices = () => client.pushes.filter(({ type }) => type === "notify").map(({ text }) => text);
  client.fireTimer = () => {
    const [timer] = client.timers;
    timer.cancel();
    timer.action();
    return timer.ms;
  };
  client.listener = {
    onPush: (push) => client.pushes.push(push),
    onRestart: () => client.happened.emit("restart"),
  };
  function spawn(output) {
    client.tries += 1;
    const ended = (how) => {
      output.ended(how);
      client.happened.emit("end");
    };
    client.children.push(spawnHost(Array.isArray(argv) ? argv : argv(client.tries), { ...output, ended }));
    return client.children.at(-1);
  }
  function after(ms, action) {
    const timer = { ms, action, cancel: () => client.timers.delete(timer) };
    client.timers.add(timer);
    client.happened.emit("timer");
    return timer;
  }
  client.pipe = new Pipe(spawn, after);
  client.pipe.listen(client.listener);
  client.pipe.start();
  t.after(() => {
    client.pipe.quit();
    for (const child of client.children) child.kill();
  });
  return client;
}

test("the real host joins, runs a tool, refuses a bad call and quits", async (t) => {
  const { pipe, pushes, notices, timers } = startClient(t, REAL_HOST);
  await pipe.ask("join", { session: "s", options: { team: "t", name: "bo", new: false } });
  assert.deepEqual(pushes[0].member, { team: "t", name: "bo" });
  assert.deepEqual(await pipe.callTool("team_label", {}), {
    text: "Your labels: none",
    failed: false,
    sequel: "goes_on",
  });
  assert.equal(await pipe.ask("seen", { ids: 7 }), undefined);
  await pipe.quit();
  assert.deepEqual(notices(), ["teammates could not handle that: seen.ids cannot be 7"]);
  assert.equal(timers.size, 0);
});

test("a line may come in pieces, and lines that are not the host's are skipped", async (t) => {
  const { pipe, pushes } = startClient(t, PUPPET);
  const long = "é".repeat(200_000);
  pipe.tell("print", { text: `Hello from sitecustomize\nnull\n{broken\n{"type": "notify", "text": "${long}"}\n` });
  await pipe.ask("echo", {});
  assert.deepEqual(pushes, [{ type: "notify", text: long }]);
});

test("half of a surrogate pair is replaced", async (t) => {
  const { pipe } = startClient(t, PUPPET);
  assert.equal(await pipe.ask("echo", { text: "a\ud83d" }), "a\ufffd");
});

test("a host that dies is replaced at once, and its last words are shown", async (t) => {
  const { pipe, happened, notices } = startClient(t, PUPPET);
  const restarted = once(happened, "restart");
  const tool = pipe.callTool("team_info", {});
  pipe.tell("die", { text: "Traceback\nMemoryError\n" });
  assert.equal((await tool).failed, true);
  await restarted;
  assert.deepEqual(notices(), ["The team's process ended (MemoryError). It is being started again."]);
  assert.equal(await pipe.ask("echo", { text: "back" }), "back");
});

test("a stuck host is killed and replaced, but only after it could have waited twice for the lock", async (t) => {
  const { pipe, fireTimer, notices } = startClient(t, PUPPET);
  const answer = pipe.ask("ignored", {});
  assert.ok(fireTimer() > 20_000);
  assert.equal(await answer, undefined);
  assert.match(notices()[0], /SIGKILL/);
  assert.equal(await pipe.ask("echo", { text: "back" }), "back");
});

test("a start that fails is tried again ever more slowly, and the person is told once", async (t) => {
  const client = startClient(t, (tries) => (tries < 5 ? ["./no-such-python"] : PUPPET));
  const delays = [];
  while (client.tries < 5) {
    await once(client.happened, "timer");
    assert.equal(await client.pipe.ask("echo", { text: "nobody is there" }), undefined);
    delays.push(client.fireTimer());
  }
  assert.deepEqual(delays, [100, 400, 1300]);
  assert.equal(await client.pipe.ask("echo", { text: "up" }), "up");
  assert.equal(client.notices().length, 1);
  assert.match(client.notices()[0], /ENOENT/);
});

test("a start that throws is tried again too", async (t) => {
  const { pipe, notices } = startClient(t, (tries) => (tries === 1 ? [""] : PUPPET));
  assert.equal(await pipe.ask("echo", { text: "up" }), "up");
  assert.equal(notices().length, 1);
});

test("after quit, no host is started again", async (t) => {
  const client = startClient(t, PUPPET);
  await Promise.all([once(client.happened, "end"), client.pipe.quit()]);
  assert.deepEqual([client.tries, client.timers.size, client.pushes], [1, 0, []]);
});

test("pushes are kept while nobody listens", async (t) => {
  const { pipe, pushes, listener } = startClient(t, PUPPET);
  pipe.listen(undefined);
  pipe.tell("print", { text: '{"type": "stop"}\n' });
  await pipe.ask("echo", {});
  assert.deepEqual(pushes, []);
  pipe.listen(listener);
  assert.deepEqual(pushes, [{ type: "stop" }]);
});

test("a listener's error is shown, and ends nothing", async (t) => {
  const { pipe } = startClient(t, PUPPET);
  const heard = [];
  pipe.listen({
    async onPush(push) {
      heard.push(push);
      throw new Error("broken");
    },
  });
  pipe.tell("print", { text: '{"type": "stop"}\n' });
  await pipe.ask("echo", {});
  await pipe.ask("echo", {});
  assert.deepEqual(heard, [{ type: "stop" }, { type: "notify", text: "teammates: Error: broken" }]);
});

test("a caller may stop waiting, and the host goes on", async (t) => {
  const client = startClient(t, PUPPET);
  const answer = client.pipe.within(8000, client.pipe.ask("ignored", {}));
  [...client.timers].find(({ ms }) => ms === 8000).action();
  assert.equal(await answer, undefined);
  assert.equal(await client.pipe.ask("echo", { text: "alive" }), "alive");
  assert.equal(client.tries, 1);
});

test("mail is seen only once a model call has it, and a run's end says what was received", () => {
  const told = [];
  const runs = new Runs({ tell: (name, fields) => told.push([name, fields]) });
  runs.handed({ number: 1, ids: ["a"] });
  runs.received({ number: 2, ids: ["b"] });
  runs.modelCalled();
  runs.handed({ number: 0, ids: ["c"] });
  runs.ended({ outcome: "ok" });
  runs.modelCalled();
  assert.deepEqual(told, [
    ["seen", { ids: ["a"] }],
    ["run_ended", { outcome: "ok", received: 2 }],
  ]);
});
