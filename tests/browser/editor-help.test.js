// What the editor tells as a job is typed: completion, hints, colours, the preview's cards, and the
// worker that makes the forecasts.

import assert from "node:assert/strict";

import { workflow } from "./support/jobs.js";
import { server, signedIn } from "./support/suite.js";
import { until } from "./support/until.js";

/** @typedef {import("./support/tab.js").Tab} Tab */

const LIST = ".cm-tooltip-autocomplete";
const PIPELINE = `workflow:
  name: tune
  timeout: {exec_timeout: 10m}
  resources:
    default: {cpu: 2, memory: 4Gi}
    trainer:
      gpu: 8
      platform: dgx-h100
  tasks:
  - name: prepare
    image: python:3.12
    command: [python, prepare.py]
  - name: train
    image: python:3.12
    resource: trainer
    inputs:
    - task: prepare
    command: [python, train.py]
`;

/** Leaves three GPUs free on each H100 node for 40 minutes. */
async function fragment() {
  const text = workflow("other", "sleep 600", { platform: "dgx-h100", gpu: 5 });
  const submit = () => server.submit(`${text}  timeout: {exec_timeout: 40m}\n`);
  for (const id of [await submit(), await submit()]) await server.reaches(id, "RUNNING");
}

/**
 * @param {Tab} tab
 * @param {string} line
 * @param {RegExp} hint
 */
function hinted(tab, line, hint) {
  const found = tab.page.locator(".cm-line:visible", { hasText: line });
  return until(async () => assert.match((await found.getAttribute("data-hint")) ?? "", hint));
}

/**
 * @param {Tab} tab
 * @param {RegExp} option
 */
function choose(tab, option) {
  return tab.page.locator(`${LIST} li`, { hasText: option }).click();
}

signedIn("live values, names, units and tokens are completed and explained", async (tab) => {
  await server.call("PUT", "/credentials/hub", { kind: "generic", values: { token: "secret" } });
  await server.call("PUT", "/teams/default/credentials/wandb", { kind: "generic", values: { key: "k" } });
  await tab.open("/");
  await tab.write(PIPELINE);
  await tab.sees(".verdict h2", /Starts now/);

  await tab.retype("platform:", "platf");
  await choose(tab, /^platform/);
  await tab.sees(LIST, /ovx-l40\s*8 of 8 GPUs free/);
  await choose(tab, /^ovx-l40/);
  await tab.sees(".tasks", /on ovx-l40/);

  await tab.retype("resource: trainer", "resource: ");
  await tab.sees(LIST, /^default\s*resource spec\s+trainer\s*resource spec/);
  await choose(tab, /^trainer/);
  await tab.retype("- task:", "- task: ");
  await tab.sees(LIST, /^prepare\s*task$/);
  await choose(tab, /^prepare/);
  await tab.retype("gpu: 8", "memory: 48");
  await choose(tab, /^48Gi/);

  await tab.retype("train.py", "command: cat {{inp");
  await choose(tab, /^input:/);
  await choose(tab, /^0/);
  await tab.page.keyboard.type("\ncred");
  await choose(tab, /^credentials/);
  await tab.page.keyboard.press("Control+Space");
  await tab.sees(LIST, /^hub\s*credential\s+wandb\s*credential/);
  await choose(tab, /^hub/);
  await tab.page.keyboard.press("Control+Space");
  await choose(tab, /^TOKEN: token/);
  await tab.sees(".cm-content:visible", /48Gi[^]*cat \{\{input:0\}\}\n {4}credentials:\n {6}hub:\n {8}TOKEN: token/);

  const line = await tab.page.locator(".cm-line span", { hasText: /^platform$/ }).boundingBox();
  assert.ok(line);
  await tab.page.mouse.move(line.x + line.width + 40, line.y + line.height / 2);
  await tab.sees(".cm-help", /ovx-l40[^]*8 × NVIDIA L40[^]*\$1\.10 an hour/);

  await tab.write("replicas: 1\nresources:\n  cpu: 1\n  memory: 1\n  gpu:\n    accelerator:");
  await tab.page.keyboard.type(" h");
  await tab.sees(LIST, /^H100\s*16 of 16 GPUs free/);
});

signedIn("a template's tags are coloured apart, and the YAML around them as ever", async (tab) => {
  await tab.open("/");
  await tab.write(`workflow:
  name: sweep
  tasks:
  {# One for each rate: that's all #}
  {% for rate in ["a", "b"] %}
  - name: try-{{ rate | upper }}
    image: ubuntu
    command: [echo, {{output}}, "{% raw %}{{ kept }}{% endraw %}"]
  {% endfor %}
`);
  await tab.sees(".jinja-keyword", /^for\nin\nraw\nendraw\nendfor$/);
  await tab.sees(".jinja-name", /^rate\nrate\nupper$/);
  await tab.sees(".jinja-token", /^\{\{output\}\}$/);
  await tab.sees(".jinja-comment", /One for each rate/);
  await tab.sees(".cm-content:visible .tok-propertyName", /^workflow\nname\ntasks\nname\nimage\ncommand$/);

  await tab.write("replicas: 1\nresources: {cpu: 1, memory: 1}\ncommand: echo {{ no template }}");
  await tab.counts(".jinja", 0);
});

signedIn("the cost is set against the team's budget", async (tab) => {
  const { config } = await server.call("GET", "/pools/default");
  const teams = [{ name: "default", monthly_budget: 100 }];
  await server.call("PUT", "/pools/default", { config: { ...config, teams } });
  try {
    await tab.open("/");
    await tab.write(workflow("priced", "true", { platform: "dgx-h100", gpu: 1 }));
    await tab.sees(".budget", /of this month's \$100\.00 budget is spent; this run could take \$25\.93 of/);
    await tab.retype("gpu:", "gpu: 8");
    await tab.sees(".budget[data-tone=warn]", /this run could go \$105\.\d\d over/);
  } finally {
    await server.call("PUT", "/pools/default", { config });
  }
});

signedIn("a pipeline is hinted at, drawn and timed, and all stays while it is broken", async (tab) => {
  await fragment();
  await tab.open("/");
  await tab.write(PIPELINE);
  await tab.sees(".verdict h2", /^Starts now, but train then waits about \d\dm$/);
  await hinted(tab, "trainer:", /^fits 2 of \d+ nodes · none free now$/);
  await hinted(tab, "name: prepare", /^starts now · \$0\.08\/h$/);
  await hinted(tab, "name: train", /^starts about \d\d:\d\d · \$25\.\d\d\/h$/);
  await tab.sees(".map .yours", /prepare[^]*train, about\s\d\d:\d\d/);
  await tab.counts('.map [data-cell="yours later"]', 8);
  await tab.sees(".graph", /prepare\s+now\s+train\s+in \d\dm/);
  const lanes = tab.page.locator(".timeline .lane");
  assert.equal(await lanes.first().getAttribute("title"), "Starts now and may run for 10m");
  assert.equal(await lanes.last().locator('[data-bar="waits"]').count(), 1);

  await tab.retype("name: tune", "name: tune\nnonsense: [");
  await tab.sees(".verdict", /train then waits[^]*Stale: \d error/);
  await tab.counts(".outlook.outdated .graph, .outlook.outdated .timeline", 2);
  await tab.counts('.cm-content[data-stale="true"]', 1);
  await hinted(tab, "name: prepare", /^starts now/);
  assert.ok(await tab.page.getByRole("button", { name: "Apply gpu: 3" }).isDisabled());

  await tab.write(PIPELINE);
  await tab.click("Apply gpu: 3");
  await hinted(tab, "trainer:", /2 free now$/);
  await hinted(tab, "name: train", /^starts after its inputs/);
});

signedIn("typing does not wait for the worker, which answers only the last question", async (tab) => {
  await fragment();
  await tab.open("/");
  await tab.write(workflow("waiter", "true", { platform: "dgx-h100", gpu: 8 }));
  await tab.sees(".verdict h2", /Starts in about/);
  await tab.counts(".outlook[data-awaits]", 0);

  // Holds its messages back, as a long forecast would, and notes the GPUs of each that it makes.
  const [worker] = tab.page.workers();
  const gate = await worker.evaluateHandle(() => {
    /** @type {MessageEvent[]} */
    const held = [];
    /** @type {number[]} */
    const forecast = [];
    const [hear, say] = [self.onmessage, self.postMessage.bind(self)];
    self.onmessage = (message) => held.push(message);
    self.postMessage = (json) => {
      const task = JSON.parse(json).Outlook?.outlook.preview.tasks[0];
      if (task) forecast.push(task.resources.gpu_millis / 1000);
      say(json);
    };
    const release = () => {
      self.onmessage = hear;
      held.splice(0).forEach((message) => hear?.call(self, message));
    };
    return { held, release, forecast };
  });
  // It waits for the same reason, so at the key the cost follows and the start time stays.
  const before = await tab.sees(".verdict .rate", /\$/);
  await tab.page.locator(".cm-line:visible", { hasText: "cpu:" }).click();
  await tab.page.keyboard.press("End");
  const atKey = await tab.page.evaluateHandle(() => {
    const seen = { rate: "", verdict: "" };
    const text = (/** @type {string} */ what) => document.querySelector(what)?.textContent ?? "";
    const note = () => Object.assign(seen, { rate: text(".verdict .rate"), verdict: text(".verdict") });
    addEventListener("keypress", note, { once: true });
    return seen;
  });
  await tab.page.keyboard.type("0");
  const { rate, verdict } = await atKey.jsonValue();
  assert.notEqual(rate.match(/[\d.]+/)?.[0], before.match(/[\d.]+/)?.[0]);
  assert.match(verdict, /^Starts in about(?!.*Working out)/);
  await tab.sees(".verdict", /^Waits in the queue[^]*Working out when/);
  await tab.page.keyboard.press("Backspace");

  for (const [gpus, rate] of [[5, "16.04"], [6, "19.24"], [7, "22.44"]]) {
    await tab.retype("gpu:", `gpu: ${gpus}`);
    await tab.sees(".verdict", new RegExp(`\\$${rate}[^]*needs ${gpus} GPUs.*Working out when`));
  }
  // A question is sent only once its key has been shown.
  await until(async () => assert.match(await gate.evaluate(({ held }) => held.map(({ data }) => data.json).join()), /gpu: 7/));
  await gate.evaluate(({ release }) => release());
  await tab.sees(".verdict h2", /Starts in about/);
  // The first text's forecast may have been brought up to date meanwhile.
  const forecast = (await gate.evaluate(({ forecast }) => forecast)).filter((gpus) => gpus !== 8);
  assert.deepEqual(new Set(forecast), new Set([7]));
});

signedIn("without its worker the editor says so, and still follows the pool", async (tab) => {
  tab.expectFailedRequests(/ERR_FAILED/);
  await tab.page.route("**/worker.js", (route) => route.abort());
  await tab.open("/");
  await tab.write(workflow("waiter", "true", { platform: "dgx-h100", gpu: 8 }));
  await tab.sees(".verdict", /Starts now[^]*Start times and suggestions have stopped working/);
  await fragment();
  await tab.sees(".verdict h2", /^Waits in the queue$/);
});
