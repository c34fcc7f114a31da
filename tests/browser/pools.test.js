import assert from "node:assert/strict";

import { assertFinished } from "./support/finish.js";
import { workflow } from "./support/jobs.js";
import { addTeam, apply, field } from "./support/pools.js";
import { server, signedIn } from "./support/suite.js";
import { until } from "./support/until.js";

const VERDICT = ".what-if .verdict";

signedIn("the form and the YAML edit one text, which keeps its comments through revisions", async (tab) => {
  await tab.open("/admin/pools");
  await tab.click("New pool");
  await field(tab, "Name").fill("two words");
  await tab.click("Create the pool");
  await tab.sees("dialog .notice", /starts with a letter or digit/);
  await field(tab, "Name").fill("trial");
  await tab.click("Create the pool");
  await tab.sees(VERDICT, /No changes/);

  await tab.click("YAML");
  await tab.write("# <b>Ours</b>\nname: trial\nmax_time_limt: 2d  # agreed\n");
  await tab.sees(VERDICT, /The draft has 1 mistake/);
  await tab.page.locator(".problems .button").click();
  await tab.click("Form");
  await until(async () => assert.equal(await field(tab, "Time limit: Longest").inputValue(), "2d"));
  await field(tab, "Time limit: Longest").fill("soon");
  await tab.sees(".setting .mistake", /max_time_limit/);
  assert.ok(await tab.page.locator(".page-head > .row > .primary").isDisabled());
  await field(tab, "Time limit: Longest").fill("3d");
  await addTeam(tab, "vision", "4");
  await field(tab, "May borrow of vision").uncheck();
  await tab.sees(".page-head", /Apply 2 changes/);

  await tab.reload();
  await apply(tab, 2, "<i>first</i>");
  const text = "# <b>Ours</b>\nname: trial\nmax_time_limit: 3d  # agreed\n";
  const applied = await server.call("GET", "/pools/trial");
  assert.ok(applied.text.startsWith(text), applied.text);
  assert.deepEqual(applied.config.teams, [{ name: "vision", gpu_quota: 4, may_borrow: false }]);

  await field(tab, "GPU quota of vision").fill("6");
  await tab.sees(".setting.changed del", /^4$/);
  await server.call("PUT", "/pools/trial", { text: applied.text.replace("3d", "5d"), note: "longer" });
  await tab.sees(".overtaken", /applied revision 3 \(“longer”\).*\+ max_time_limit: 5d/s);
  assert.equal(await field(tab, "GPU quota of vision").inputValue(), "6");
  assert.ok(await tab.page.locator(".page-head > .row > .primary").isDisabled());
  const stale = server.call("PUT", "/pools/trial", { text, base_revision: 2 });
  await assert.rejects(stale, /409.*is at revision 3, by admin/);
  await tab.click("Merge it into my draft");
  await apply(tab, 4);
  const { config } = await server.call("GET", "/pools/trial");
  assert.deepEqual([config.max_time_limit, config.teams[0].gpu_quota], ["5d", 6]);

  await tab.click("History");
  await tab.sees(".revisions", /Revision 4.*teams.vision.gpu_quota 4 6.*Revision 2.*<i>first<\/i>/s);
  await assertFinished(tab);
  await tab.click("Roll back to revision 2");
  await apply(tab, 5);
  assert.equal((await server.call("GET", "/pools/trial")).text, applied.text);

  tab.expectFailedRequests(/404/);
  await tab.click("Delete this pool");
  await tab.click("Delete the pool");
  await tab.counts(".pool-list tbody tr", 1);

  await server.call("PUT", "/users/guest", { teams: ["vision"] });
  await tab.signIn("guest");
  assert.doesNotMatch(await (await tab.page.request.get(`${server.url}/admin/pools`)).text(), /New pool/);
});

signedIn("the what-if follows the live pool, and work stops only with the tick", async (tab) => {
  const { text } = await server.call("GET", "/pools/default");
  await server.call("PUT", "/pools/default", { text: `${text}teams: [{name: default, gpu_quota: 8}]\n` });
  const early = await server.submit(workflow("early", "sleep 600", { gpu: 4 }));
  const late = await server.submit(workflow("late", "sleep 600", { gpu: 4 }));
  await server.reaches(late, "RUNNING");
  await tab.open("/admin/pools/default");

  await field(tab, "GPU quota of default").fill("4");
  await tab.sees("[aria-label='Running work']", new RegExp(`uses 8 GPUs, 4 over the new quota of 4.*${late}`, "s"));
  const wide = await server.submit(workflow("wide", "true", { gpu: 6 }));
  await tab.sees(VERDICT, new RegExp(`could no longer start\\s+${wide} needs 6 GPUs.*Nothing that is running`, "s"));
  await tab.sees("[aria-label=Replay]", /default\s+2 jobs.*GPUs allocated/s);

  await field(tab, "Slot rules").fill("SLOT_TYPE_1 = GPUs=3\nNUM_SLOTS_TYPE_1 = 2");
  await tab.sees("[aria-label='Nodes that change']", /a40-01.*4 \+ 4 GPUs.*3 \+ 3 GPUs in 2 written slots, 2 unused/s);
  await tab.counts(".node-slots [data-cell='out of service']", 2);
  await tab.page.locator(".platform summary").first().click();
  await assertFinished(tab);
  await field(tab, "Slot rules").fill("");
  await tab.counts("[aria-label='Nodes that change']", 0);
  assert.deepEqual(tab.requests.filter((url) => url.includes("what-if")), []);

  await tab.page.getByLabel("Stop running work").check();
  await tab.sees(VERDICT, new RegExp(`would be stopped\\s+That is ${late}`));
  await apply(tab, 3);
  await server.reaches(late, "CANCELED");
  assert.equal((await server.call("GET", `/runs/${early}`)).status, "RUNNING");
});
