// Measures the editor in Chromium: `./x bench editor [NODES [QUEUED]]`. It prints Markdown, and
// fails if a target is missed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import { Server } from "../support/server.js";
import { launch, Tab } from "../support/tab.js";
import { BUSY_TEAMS, IDLE_TEAM, startBusy } from "./busy-pool.js";
import { watch } from "./probe.js";

const [nodes = 1000, queued = 2000] = process.argv.slice(2).map(Number);
const JOB = readFileSync(new URL("job.yaml", import.meta.url), "utf8");
const KEYS = 100;
const SEARCHES = 20;
const MOST_BYTES = 1_000_000;
const HEADER = "| From a key to, in ms | Keys | Median | 95% | Worst | Target |\n|---|---|---|---|---|---|";
/** A quick typist holds a key down for this long, and presses the next as long after letting go. */
const HALF_A_KEY_MS = 50;

/**
 * Where to type, and the keys, which are repeated. Each key of a pair takes the other back. A key is
 * not shown until the text of `witness` has changed.
 */
const TYPING = {
  "In a resource's value": { after: "cpu: 64", keys: ["Backspace", "4"], witness: ".cost" },
  "Making and mending an error": { after: "memory: 512Gi", keys: ["x", "Backspace"], witness: ".problems" },
  "In a script": { after: "# TODO", keys: [..." warm up the rate"], witness: ".cm-activeLine" },
};

/**
 * @param {Tab} tab
 * @param {{ after: string, keys: string[], witness: string }} typing
 * @param {number} count
 * @param {() => Promise<unknown>} between
 */
async function type({ page }, { after, keys, witness }, count, between) {
  await page.locator(".cm-line", { hasText: after }).click();
  await page.keyboard.press("End");
  const probe = await page.evaluateHandle(watch, witness);
  for (let at = 0; at < count; at++) {
    await page.keyboard.press(keys[at % keys.length], { delay: HALF_A_KEY_MS });
    await Promise.all([probe.evaluate(({ painted }) => painted), setTimeout(HALF_A_KEY_MS)]);
    await between();
  }
  const seen = await probe.evaluate(({ timings, blocks, stop }) => (stop.abort(), { timings, blocks }));
  assert.equal(seen.timings.length, count);
  return seen;
}

/**
 * @param {string} name
 * @param {number[]} times
 * @param {number} target
 */
function row(name, times, target) {
  const sorted = times.toSorted((a, b) => a - b);
  const [median, p95, worst] = [0.5, 0.95, 1].map((part) => sorted[Math.ceil(part * sorted.length) - 1]);
  const figures = [median, p95, worst].map((ms) => ms.toFixed(1)).join(" | ");
  console.log(`| ${name} | ${times.length} | ${figures} | ${target}, ${p95 <= target ? "met" : "missed"} |`);
  return p95 <= target;
}

/**
 * @param {string} name
 * @param {import("./probe.js").Timing[]} timings
 */
function keyRows(name, timings) {
  const isMet = row(`Diagnostics, fit and cost. ${name}`, timings.map((it) => it.laidOut), 16);
  row("The same, when the next frame begins", timings.map((it) => it.frame), 16);
  row("The same, painted", timings.map((it) => it.painted), 16);
  return isMet;
}

/**
 * The page's document, scripts, styles and WebAssembly, as they came over the network.
 * @param {Tab} tab
 */
async function pageBytes({ page }) {
  const sizes = () =>
    [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]
      .filter(({ name }) => !name.includes("/api/"))
      .map((entry) => [entry.name, /** @type {PerformanceResourceTiming} */ (entry).encodedBodySize]);
  const all = await Promise.all([page.evaluate(sizes), ...page.workers().map((it) => it.evaluate(sizes))]);
  return Object.values(Object.fromEntries(all.flat())).reduce((sum, size) => sum + size, 0);
}

const server = new Server();
const browser = await launch();
try {
  const pool = await startBusy(server, nodes, queued);
  await server.call("PUT", "/users/typist", { teams: [IDLE_TEAM, BUSY_TEAMS[0]] });
  const tab = new Tab(await browser.newPage({ viewport: { width: 1440, height: 1400 } }), server);
  const settled = () => tab.page.waitForSelector(".outlook:not([data-awaits], .outdated)");
  await tab.signIn("typist");
  await tab.open("/");
  await tab.write(JOB);
  await tab.page.keyboard.press("ControlOrMeta+Home");
  await tab.sees(".tasks", /adapter/);

  const lines = JOB.trimEnd().split("\n").length;
  console.log(`Chromium ${browser.version()}; ${lines} lines; ${nodes} nodes, with ${pool.running} runs`);
  console.log(`running and ${pool.queued} queued.`);
  const everyKey = [];
  const met = [];
  for (const team of [IDLE_TEAM, BUSY_TEAMS[0]]) {
    await tab.pick("Team", team);
    await settled();
    const verdict = await tab.page.locator(".verdict h2").innerText();
    const offered = await tab.page.locator(".sooner li").count();
    const standing = team === IDLE_TEAM ? "nothing running" : "a quarter of the queue";
    console.log(`\nFor a team with ${standing}: "${verdict}"; suggestions: ${offered}.\n`);
    console.log(HEADER);

    const blocks = [];
    for (const [name, typing] of Object.entries(TYPING)) {
      const seen = await type(tab, typing, KEYS, async () => {});
      keyRows(name, seen.timings);
      everyKey.push(...seen.timings);
      blocks.push(...seen.blocks);
    }
    await settled();
    const { timings } = await type(tab, TYPING["In a resource's value"], SEARCHES, settled);
    met.push(row("Start times", timings.map((it) => it.starts), 200));
    row("The first suggestion, or that there is none", timings.map((it) => it.first), 200);
    met.push(row("All suggestions", timings.map((it) => it.all), 200));
    const longest = blocks.length > 0 ? `${Math.max(...blocks)} ms` : "under 50 ms, the least that is reported";
    console.log(`\nThe longest task on the page's thread while typing: ${longest}.`);
  }

  console.log(`\n${HEADER}`);
  met.push(keyRows("All those keys", everyKey));

  // After all that typing, so that nothing that it needs is left out.
  const bytes = await pageBytes(tab);
  console.log(`\nThe page is ${bytes} bytes. The target is under ${MOST_BYTES}, ${bytes < MOST_BYTES ? "met" : "missed"}.`);
  await tab.click("Form");
  await tab.sees(".panel", /Job name/);
  console.log(`Opening the form fetches ${(await pageBytes(tab)) - bytes} more.`);
  tab.assertWellBehaved();
  if (bytes >= MOST_BYTES || met.includes(false)) process.exitCode = 1;
  pool.socket.close();
} finally {
  await browser.close();
  // Nothing really runs, and no agent would confirm that it has stopped.
  server.token = "";
  await server.stop();
}
