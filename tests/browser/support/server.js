// A real `slotwise up --demo`, on a port and in a folder of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { until } from "./until.js";

export class Server {
  folder = mkdtempSync(join(tmpdir(), "slotwise-browser-"));
  url = "";
  token = "";
  /** The one-time sign-in link that it printed. */
  link = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;
  /** @type {import("node:child_process").ChildProcess[]} */
  #agents = [];

  /**
   * After a `kill`, it comes back at the same address.
   * @param {string[]} nodes The flags that say which nodes it has.
   */
  start(nodes = ["--demo"]) {
    return this.run(["up", ...nodes, "--runtime", "process"]);
  }

  /** @param {string[]} command `up` or `server`, with its flags. */
  async run(command) {
    const binary = process.env.SLOTWISE;
    assert.ok(binary, "set SLOTWISE to the path of the binary, or run `./x test browser`");
    const data = join(this.folder, "data");
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const args = [...command, "--data", data, "--listen", listen];
    const env = { ...process.env, XDG_CONFIG_HOME: join(this.folder, "config"), NO_COLOR: "1" };
    const child = spawn(binary, args, { env, stdio: ["ignore", "pipe", "pipe"] });
    this.#process = child;

    let output = "";
    this.link = await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (bytes) => {
          output += bytes;
          const link = output.match(/(http:\/\/\S+\/sign-in\/\S+)\s/);
          if (link) resolve(link[1]);
        });
      }
      child.on("error", reject);
      child.on("exit", () => reject(new Error(`slotwise ${command[0]} ended:\n${output}`)));
    });
    this.url = new URL(this.link).origin;
    this.token = readFileSync(join(data, "admin-token"), "utf8").trim();
    await until(async () => assert.ok((await fetch(`${this.url}/readyz`)).ok, output));
  }

  /**
   * Runs the command that the portal gave for a node, on a described machine called `fresh`.
   * @param {string} command
   * @param {number} gpus
   */
  paste(command, gpus) {
    const machine = join(this.folder, "machine.yaml");
    writeFileSync(machine, `{name: fresh, cpu: 4, memory: 8Gi, gpus: {count: ${gpus}, model: NVIDIA L4}}`);
    const more = ["--runtime", "process", "--machine", machine, "--data", join(this.folder, "fresh")];
    const agent = spawn(process.env.SLOTWISE ?? "", [...command.split(" ").slice(1), ...more], { stdio: "ignore" });
    this.#agents.push(agent);
    return agent;
  }

  /** @param {NodeJS.Signals} signal */
  async kill(signal = "SIGKILL") {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
    this.#process = undefined;
  }

  /**
   * A frozen server keeps its connections open and says nothing, as one behind a dead link does.
   * @param {boolean} frozen
   */
  freeze(frozen) {
    this.#process?.kill(frozen ? "SIGSTOP" : "SIGCONT");
  }

  async stop() {
    try {
      // Tasks outlive their server, by design.
      if (this.token) await this.cancelAll();
    } finally {
      // One that is still there would write in the folder while it is removed.
      for (const agent of this.#agents.splice(0)) if (agent.kill("SIGKILL")) await once(agent, "exit");
      await this.kill("SIGTERM");
      rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  /**
   * Calls the API as the admin.
   * @param {string} method
   * @param {string} path
   * @param {unknown} [body]
   * @returns {Promise<any>}
   */
  async call(method, path, body) {
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return text === "" ? null : JSON.parse(text);
  }

  /**
   * Returns the run's id.
   * @param {string} text
   * @returns {Promise<string>}
   */
  async submit(text) {
    return (await this.call("POST", "/runs", { text })).id;
  }

  /**
   * @param {string} id
   * @param {string} status
   */
  async reaches(id, status) {
    const run = await until(async () => {
      const run = await this.call("GET", `/runs/${id}`);
      assert.ok(run.status === status || run.ended_at !== null, `${id} is still ${run.status}`);
      return run;
    });
    assert.equal(run.status, status, `${id} is ${run.status}: ${run.reason}`);
  }

  /** Returns once no run holds anything. */
  async cancelAll() {
    for (const run of (await this.call("GET", "/runs?limit=1000")).runs) {
      if (run.ended_at === null) await this.call("POST", `/runs/${run.id}/cancel`);
    }
    await until(async () => {
      for (const pool of await this.call("GET", "/pools")) assert.equal(pool.used.cpu_millis, 0);
    });
  }
}
