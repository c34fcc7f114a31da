import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { assertFinished } from "./support/finish.js";
import { server, signedIn } from "./support/suite.js";

signedIn("a node joins by the portal's command, and is labelled, moved and removed", async (tab) => {
  writeFileSync(join(server.folder, "annex.yaml"), "name: annex");
  const env = { ...process.env, SLOTWISE_URL: server.url, SLOTWISE_TOKEN: server.token };
  execFileSync(process.env.SLOTWISE ?? "", ["pool", "apply", join(server.folder, "annex.yaml")], { env });
  await tab.open("/admin/nodes");
  await tab.click("Add a node");
  await tab.page.getByRole("textbox", { name: "Labels" }).fill("rack");
  await tab.click("Get the command");
  await tab.sees("dialog[open] .notice", /Write the label rack as KEY=VALUE/);
  await tab.page.getByRole("textbox", { name: "Labels" }).fill("rack=r9");
  await tab.page.getByLabel("Join drained").check();
  await tab.click("Get the command");
  await tab.sees(".arrivals", /Waiting for the node/);
  const agent = server.paste(await tab.sees(".copyable code", /^slotwise agent --server http\S+ --token swj_\w+$/), 2);
  const exit = once(agent, "exit");
  try {
    await tab.sees(".arrivals", /fresh has joined pool \S+: 2 × NVIDIA L4/);
    await assertFinished(tab);
    await tab.click("Done");
    await tab.page.getByLabel("Search the nodes").fill("rack=r9");
    await tab.sees("[aria-label=Nodes] tbody tr", /^fresh[^]*Drained[^]*Undrain$/);
    await tab.click("Undrain");
    await tab.sees("[aria-label=Nodes] tbody tr", /^fresh[^]*Online/);

    await tab.follow("fresh");
    await tab.click("Labels");
    await tab.page.getByRole("textbox", { name: "Labels" }).fill("zone=b");
    await tab.click("Save the labels");
    await tab.sees(".page-head .labels", /^zone=b$/);
    await tab.click("Move");
    await tab.pick("Pool", "annex");
    await tab.click("Move the node");
    await tab.sees(".page-head", /Pool annex/);
    await tab.click("Remove");
    await tab.click("Remove the node");
    await tab.sees("h1", /^Nodes$/);
    assert.deepEqual(await exit, [3, null]);
  } finally {
    agent.kill();
  }

  await tab.click("Add a node");
  await tab.page.getByLabel("Reusable").check();
  await tab.click("Get the command");
  await tab.sees(".copyable code", /^SLOTWISE_JOIN_TOKEN=swj_\w+ slotwise agent/);
  await tab.page.getByRole("textbox", { name: "The server" }).fill("https://a.example.org, https://b.example.org");
  await tab.sees(".copyable code", /--server 'https:..a.example.org,https:..b.example.org'$/);
  await tab.click("Done");
  await tab.sees("[aria-label='Join tokens'] tbody", /Reusable/);
  await tab.click("Revoke");
  await tab.sees("[aria-label='Join tokens']", /no token with which a node could join/);
});
