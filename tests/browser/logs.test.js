import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { gate } from "./support/gate.js";
import { workflow } from "./support/jobs.js";
import { server, signedIn } from "./support/suite.js";
import { until } from "./support/until.js";

/**
 * The text of the lines that are wholly in the pane's view.
 * @param {import("./support/tab.js").Tab} tab
 */
function inView(tab) {
  return tab.page.locator(".log").evaluate((pane) => {
    const { top, bottom } = pane.getBoundingClientRect();
    const isIn = (/** @type {DOMRect} */ box) => box.top >= top && box.bottom <= bottom;
    return [...pane.querySelectorAll(".line")].filter((it) => isIn(it.getBoundingClientRect())).map((it) => it.textContent);
  });
}

signedIn("a log has colours and bars that redraw, and rides out a restart of the server", async (tab) => {
  tab.expectFailedRequests(/ERR_/);
  const [first, second] = [await gate(), await gate()];
  const bars = (/** @type {number} */ n) => String.raw`printf '\repoch ${n}/2\n\rbatch ${n}0%%\033[A'`;
  const script = String.raw`printf '\033[31mred\033[0m größe 🚀\n'; ${bars(1)}; ${first.wait}; ${bars(2)}; ${second.wait}; printf '\n\ndone\n'`;
  await tab.open(`/runs/${await server.submit(workflow("bars", script))}`);
  await tab.sees(".log", /^red größe 🚀\nepoch 1\/2\nbatch 10%$/);
  const colour = await tab.page.locator(".log :text-is('red')").evaluate((it) => getComputedStyle(it).color);
  assert.equal(colour, "rgb(191, 38, 38)");
  first.open();
  await tab.sees(".log", /^red größe 🚀\nepoch 2\/2\nbatch 20%$/);

  await server.kill();
  try {
    await tab.sees(".notice", /cannot be reached/);
  } finally {
    second.open();
    await server.start();
  }
  await tab.sees(".log", /^red größe 🚀\nepoch 2\/2\nbatch 20%\ndone$/);
  await tab.counts(".notice[data-tone=warn]", 0);
  const [file] = await Promise.all([tab.page.waitForEvent("download"), tab.follow("Download the log")]);
  assert.equal(file.suggestedFilename(), "bars-1-main.log");
  assert.match(readFileSync(await file.path(), "utf8"), /^\x1b\[31mred[^]*\repoch 1[^]*done\n$/);
});

signedIn("a million lines are followed, scrolled and searched with few of them drawn", async (tab) => {
  const hold = await gate();
  const script = `seq 1000000; ${hold.wait}; printf '%300s 77777\\n' wide; echo the end`;
  await tab.open(`/runs/${await server.submit(workflow("chatty", script))}`);
  const log = tab.page.locator(".log");
  /** @param {(lines: string[]) => boolean} condition */
  const shows = (condition) =>
    until(async () => {
      const lines = await inView(tab);
      assert.ok(lines.length > 20 && lines.every(Boolean) && condition(lines), `in view: ${lines}`);
      assert.ok((await tab.page.locator(".log *").count()) < 250);
      return lines;
    });
  await shows((lines) => lines.at(-1) === "1000000");
  assert.ok((await log.evaluate((pane) => pane.scrollHeight)) < 5_000_000);

  // A drag skips in proportion, while the wheel goes line by line.
  await log.evaluate((pane) => pane.scrollTo(0, pane.scrollHeight / 2));
  const [middle] = await shows(([top]) => Math.abs(Number(top) - 500_000) < 1000);
  await log.hover();
  await tab.page.mouse.wheel(0, 200);
  await shows(([top]) => Number(top) === Number(middle) + 10);
  await log.press("Home");
  await shows(([top]) => top === "1");

  await tab.page.getByLabel("Search the log").fill("77777");
  await tab.sees(".outcome", /^1 of 19$/);
  await shows((lines) => lines.includes("77777"));
  await tab.page.keyboard.press("Enter");
  await shows((lines) => lines.includes("177777"));

  // New output is searched too, and does not move the view.
  hold.open();
  await tab.sees(".outcome", /^2 of 20$/);
  await tab.sees(".extent", /^1,000,002 lines$/);
  await shows((lines) => lines.includes("177777"));
  await tab.click("Previous match");
  await tab.click("Previous match");
  await tab.sees(".line.current", /wide 77777/);
  await until(async () => assert.ok((await log.evaluate((pane) => pane.scrollLeft)) > 1000));
  await tab.click("Next match");
  await shows((lines) => lines.includes("77777"));
  await tab.click("Go to the end");
  await shows((lines) => lines.at(-1) === "the end");

  const asked = tab.requests.filter((url) => url.includes("/attempts/"));
  assert.deepEqual(asked.filter((url) => !/\/log\/(lines|matches)\?/.test(url)), []);
});
