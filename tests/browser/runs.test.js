import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { assertFinished } from "./support/finish.js";
import { gate } from "./support/gate.js";
import { occupy, pipeline, workflow } from "./support/jobs.js";
import { server, signedIn } from "./support/suite.js";
import { until } from "./support/until.js";

signedIn("a run says why it waits, starts, charts its use and cost, and is canceled", async (tab) => {
  const [hog] = await occupy(server, "dgx-h100");
  const id = await server.submit(workflow("train", "echo begun; sleep 600", { platform: "dgx-h100", gpu: 8 }));
  await tab.open(`/runs/${id}`);
  await tab.sees(".run-head", /Pending/);
  await tab.sees(".reason", /8 GPUs/);
  await tab.sees(".details", /main has not started/);

  await server.call("POST", `/runs/${hog}/cancel`);
  await tab.sees(".log", /^begun$/);
  await tab.sees(".facts", /Cost so far\s+\$\d/);
  const attempt = (await server.call("GET", `/runs/${id}`)).tasks[0].attempts[0];
  await tab.counts(`.run-head a[href="/runs/${id}/shell?attempt=${attempt.id}"]`, 1);
  await tab.counts(`.run-head a[href="/?from=${id}"]`, 1);
  await tab.click("Usage");
  await tab.sees(".details", /CPUs busy.*, of 1 requested[^]*Memory .*i at most, of 256Mi requested[^]*simulated/);

  // Simulated GPUs give no readings, so these stand in for a driver's.
  const gpus = [100, 50].map((percent) => ({ gpu: "g", utilization_percent: percent, memory_bytes: 2 ** 30 }));
  const json = [{ at: attempt.started_at + 60_000, cpu_millis: 500, memory_bytes: 2 ** 20, gpus }];
  await tab.page.route("**/samples", (route) => route.fulfill({ json }));
  await tab.click("Log");
  await tab.click("Usage");
  await tab.sees(".charts", /GPUs busy 1.5 on average and 1.5 at most, of 8 requested[^]*fullest GPU 1Gi/);
  await tab.page.locator(".plot").first().hover();
  await tab.sees(".reading", /^1.5 at (29|30)s$/);
  await assertFinished(tab);

  await tab.click("Cancel");
  await tab.click("Cancel the run");
  await tab.sees(".run-head", /Canceled\s+Edit and run again\s+Restart$/);
});

signedIn("a pipeline that fails halfway says where and why, and a restart goes on from there", async (tab) => {
  const hold = await gate();
  const files = "echo '<svg id=injected>' > 'größe \"1\".html'; mkdir -p a/b; for n in $(seq 205); do echo $n > a/b/e$n; done";
  const text = pipeline("halfway", [
    ["prepare", `cd {{output}}; ${files}`],
    ["train", `echo begun; if ${hold.wait}; then seq 30; echo no such file; exit 7; fi`, ["prepare"]],
    ["report", "echo reported", ["train"]],
  ]);
  const { id } = await server.call("POST", "/runs", { text, set: { rate: "<b>1e-4" } });
  await tab.open(`/runs/${id}`);
  await tab.sees(".graph button", /prepare\s+completed\s+train\s+running\s+, after prepare\s+report\s+waiting for input/);
  await tab.sees(".log", /begun/);
  hold.open();
  await tab.sees(".reason", /^train failed: exit code 7\s+22\n[^]*\n30\nno such file$/);
  await tab.sees(".graph", /train\s+failed[^]*report\s+not started/);
  await tab.click("Events");
  await tab.sees(".event", /^The run failed\ntrain failed: exit code 7\ntrain started\n[^]*admin submitted the run$/);
  await tab.click("Spec");
  await until(async () => assert.equal(await tab.page.locator(".source code").textContent(), text));
  await tab.sees(".details .facts", /^rate\s+<b>1e-4$/);

  await tab.click("Restart");
  await tab.sees(".facts", new RegExp(`Restart of\\s+${id}`));
  await tab.sees(".graph", /prepare\s+reused\s+train\s+completed[^]*report\s+completed/);
  await tab.page.locator(".graph button").first().press("Enter");
  await tab.click("Outputs");
  await tab.page.waitForURL(/\/runs\/halfway-2\?task=prepare&tab=outputs$/);
  await tab.reload();
  await tab.click('größe "1".html');
  await tab.sees("dialog[open]", /<svg id=injected>/);
  await tab.counts("#injected", 0);
  await tab.click("Close");
  await tab.click("a/");
  await tab.click("b/");
  await tab.click("Next");
  await tab.sees(".entries tbody th", /^e201\ne202\ne203\ne204\ne205$/);
  await assertFinished(tab);

  /** @param {RegExp} name */
  const download = async (name) => {
    const link = tab.page.getByRole("link", { name });
    const [file] = await Promise.all([tab.page.waitForEvent("download"), link.click()]);
    return `${file.suggestedFilename()}: ${readFileSync(await file.path(), "latin1")}`;
  };
  assert.equal(await download(/Download e203/), "e203: 203\n");
  assert.match(await download(/Download all/), /^output-.*\.tar: [^]*a\/b\/e205/);
  await tab.page.goBack();
  await tab.sees("h1", new RegExp(`^${id}$`));
});

signedIn("a sweep folds in the graph, and its logs are read and searched together", async (tab) => {
  /** @type {[string, string][]} */
  const trials = [...Array(14).keys()].map((n) => [`trial-${n}`, `echo loss ${n === 3 ? "NaN" : n}; seq 9; exit ${n === 13 ? 1 : 0}`]);
  await tab.open(`/runs/${await server.submit(pipeline("sweep", trials))}`);
  await tab.sees(".graph", /14 × trial\s+1 failed, 13 completed/);
  await tab.pick("Task", "All");
  await tab.counts(".tail", 12);
  await tab.sees(".tail:has-text('trial-0')", /Completed\s+6\n7\n8\n9$/);
  await tab.page.getByLabel("Search these logs").fill("nan");
  await tab.sees(".tail:has(mark)", /^trial-3\s+Completed\s+1 matching line\s+loss NaN\n1\n2\n3$/);
  await tab.counts(".tail .excerpt:visible", 1);
  await assertFinished(tab);

  await tab.pick("Status", "Failed");
  await tab.sees(".replicas tbody th, .tail .link", /^trial-13\ntrial-13$/);
  await tab.page.locator(".tail .link").click();
  await tab.sees(".log", /^loss 13\n/);
  await tab.sees(".outcome", /No matches/);
});

signedIn("a run of 10,000 replicas draws few, and finds any", async (tab) => {
  await occupy(server, "dgx-h100");
  const gpu = "gpu: {accelerator_count: 8, accelerator: H100}";
  const config = `name: many\nreplicas: 10000\nmin_available: 1\ncommand: [sleep, "600"]\nresources: {cpu: 1, memory: 1, ${gpu}}`;
  const id = await server.submit(config);
  await tab.open(`/runs/${id}`);
  await tab.sees(".tally", /^10000 pending$/);
  assert.ok((await tab.page.locator("body *").count()) < 1500);
  await tab.page.getByLabel("Filter the tasks").fill("#9999");
  await tab.sees(".replicas tbody th", /^\S+ #9999$/);
  await server.call("POST", `/runs/${id}/cancel`);
});

signedIn("markup in a job, its log and an address stays text", async (tab) => {
  const markup = "</script></title></pre><b id=injected>bold</b>";
  await tab.open("/");
  await tab.write(workflow("markup", "true", { platform: JSON.stringify(markup) }));
  await tab.sees(".problems", /<b id=injected>/);
  await tab.counts("#injected", 0);

  const id = await server.submit(workflow("markup", `echo '${markup}'`));
  await server.reaches(id, "COMPLETED");
  await tab.open(`/runs/${id}?tab=spec`);
  await tab.sees(".source", /<b id=injected>bold<\/b>/);
  await tab.counts("#injected", 0);
  await tab.click("Log");
  await tab.sees(".log", /<b id=injected>bold<\/b>/);
  await tab.counts("#injected", 0);

  tab.expectFailedRequests(/404/);
  await tab.open(`/runs/${encodeURIComponent(markup)}`);
  await tab.sees("main", /Not found/);
  await tab.counts("#injected", 0);
});
