// The text box's short cuts at a key must give what the long way would.

import assert from "node:assert/strict";

import { workflow } from "./support/jobs.js";
import { signedIn } from "./support/suite.js";
import { until } from "./support/until.js";

/** @typedef {import("./support/tab.js").Tab} Tab */

const JOB = `# Notes
workflow:
  name: tune
  tasks:
  - name: train
    image: "python"
    command: [python, {{ script }}]
    files:
    - path: /train.py
      contents: |
        import os
default-values: {script: a}
`;

/**
 * @param {Tab} tab
 * @param {string} line
 */
async function goToEndOf({ page }, line) {
  await page.locator(".cm-line:visible", { hasText: line }).click();
  await page.keyboard.press("End");
}

/** @param {Tab} tab */
function colours({ page }) {
  const spans = page.locator(".cm-content:visible :is([class^=tok-], .jinja)");
  return spans.evaluateAll((all) => all.map((span) => `${span.className}: ${span.textContent}`));
}

signedIn("keys replace what is selected, mix with an input method, and are undone", async (tab) => {
  const { keyboard } = tab.page;
  await tab.open("/");
  await tab.write(`# old\n${workflow("typed", "true", { cpu: 1 })}`);
  await tab.retype("# old", "# A b");
  await tab.sees(".cm-activeLine", /^# A b$/);

  const method = await tab.page.context().newCDPSession(tab.page);
  for (const text of ["n", "に", "にほん"]) {
    await method.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length });
  }
  await tab.sees(".cm-activeLine", /^# A bにほん$/);
  await keyboard.insertText("日本");
  await keyboard.type("c");
  await tab.sees(".cm-activeLine", /^# A b日本c$/);

  await until(async () => {
    await keyboard.press("ControlOrMeta+z");
    assert.equal(await tab.page.locator(".cm-line:visible").first().innerText(), "# old");
  });
});

signedIn("a text that can only be read takes no key", async (tab) => {
  await tab.open("/");
  await tab.write(workflow("fixed", "true", { cpu: 1 }));
  await tab.click("Rendered");
  const before = await tab.sees(".cm-content[aria-readonly]", /name: fixed/);
  await goToEndOf(tab, "workflow:");
  await tab.page.keyboard.type("x");
  assert.equal(await tab.page.locator(".cm-content:visible").innerText(), before);
});

signedIn("a text that was typed has the colours of one that was opened", async (tab) => {
  const { keyboard } = tab.page;
  await tab.open("/");
  await tab.write(JOB);
  await tab.sees(".jinja-name", /script/);
  /** @type {[string, string[]][]} */
  const typing = [
    ["# Notes", [..." on: it", "Backspace"]],
    ["name: tune", [..."d # twice"]],
    ["image:", ["ArrowLeft", "Backspace", ..."n3"]],
    ["command:", ["Home", "ArrowRight", "Backspace", "c", "End", "ArrowLeft", ...", b"]],
    ["command:", ["Home", "Delete", "c", "End", ...Array(7).fill("ArrowLeft"), ..."_if", "Backspace", "s"]],
    ["import os", [...", sys # c: d", "Enter", ..."pass"]],
  ];
  for (const [line, keys] of typing) {
    await goToEndOf(tab, line);
    for (const key of keys) await keyboard.press(key);
  }
  await tab.sees(".cm-activeLine", /^ {8}pass$/);
  await tab.sees(".tok-comment", /^# Notes on: i\n# twice$/);
  await tab.sees(".tok-string", /^"python3"$/);
  await tab.sees(".jinja-name", /^script_is$/);

  const typed = await colours(tab);
  await tab.reload();
  await until(async () => assert.deepEqual(await colours(tab), typed));
});

signedIn("colours stay through a change that a smaller one would explain", async (tab) => {
  await tab.open("/");
  await tab.write(JOB);
  await tab.sees(".jinja-name", /script/);
  const first = await colours(tab);
  await tab.write(JOB.replace("tune", "tuna"));
  await tab.sees(".cm-content:visible", /tuna/);
  assert.deepEqual(await colours(tab), first);

  await goToEndOf(tab, "workflow:");
  await tab.page.keyboard.press("Home");
  await tab.page.keyboard.type("w");
  await tab.sees(".tok-propertyName", /^wworkflow$/m);
});

signedIn("a key is in the text, its marks and the preview by the end of its event", async (tab) => {
  await tab.open("/");
  await tab.write("resources:\n  cpu: 1\n  memory: 1\nreplicas: 1\n");
  await tab.sees(".problems", /No problems/);
  await goToEndOf(tab, "cpu: 1");
  const seen = await tab.page.evaluateHandle(() => {
    /** @type {string[]} */
    const seen = [];
    const count = (/** @type {string} */ what) => document.querySelectorAll(what).length;
    const note = (/** @type {Event} */ { defaultPrevented }) => {
      const line = document.querySelector(".cm-activeLine")?.textContent;
      if (defaultPrevented) seen.push(`${line} ${count(".cm-lintRange-error")} ${count(".problems [data-tone=bad]")}`);
    };
    for (const type of ["keydown", "keypress"]) addEventListener(type, note);
    return seen;
  });
  for (const key of ["x", "Backspace", "y", "ArrowLeft", "Delete"]) await tab.page.keyboard.press(key);
  const [good, bad] = ["  cpu: 1 0 0", (/** @type {string} */ key) => `  cpu: 1${key} 1 1`];
  assert.deepEqual(await seen.jsonValue(), [bad("x"), good, bad("y"), bad("y"), good]);
});
