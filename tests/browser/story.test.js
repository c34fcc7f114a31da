// From an empty server to a shared pool, by the pages alone: no step calls the API or edits a file.

import assert from "node:assert/strict";
import { test } from "node:test";

import { gate } from "./support/gate.js";
import { workflow } from "./support/jobs.js";
import { addTeam, apply, field } from "./support/pools.js";
import { Server } from "./support/server.js";
import { launch, Tab } from "./support/tab.js";
import { until } from "./support/until.js";

const PASSWORD = { "New password": "nine herons wade", "The same again": "nine herons wade" };

/** @param {Tab} admin */
async function becomeTheFirstAdmin(admin) {
  await admin.open(admin.server.link);
  await admin.fill(PASSWORD);
  await admin.click("Set the password");
  await admin.page.waitForURL("**/admin/pools");
  await admin.hydrated();
  await admin.sees("[aria-label='Set up']", /A pool.*A node.*Teams.*People/s);
}

/**
 * Returns the command to paste on a node of the new pool.
 * @param {Tab} admin
 */
async function createAPool(admin) {
  await admin.click("Create a pool");
  await admin.fill({ Name: "research" });
  await admin.click("Create the pool");
  await admin.sees(".page-head", /research.*revision 1/s);
  await admin.follow("Pools");
  await admin.follow("Add a node");
  await admin.click("Add a node");
  await admin.page.getByRole("dialog").getByRole("combobox", { name: "Pool" }).selectOption({ label: "research" });
  await admin.click("Get the command");
  return admin.sees("dialog[open] .copyable code", /^slotwise agent /);
}

/** @param {Tab} admin */
async function shareItBetweenTwoTeams(admin) {
  await admin.sees(".arrivals", /fresh has joined pool research/);
  await admin.click("Done");
  await admin.follow("Pools");
  await admin.sees(".notice", /go to default, which has no nodes/);
  admin.expectFailedRequests(/404/);
  await admin.follow("default");
  await admin.click("Delete this pool");
  await admin.click("Delete the pool");

  await admin.follow("Add teams");
  await addTeam(admin, "vision", "2");
  await addTeam(admin, "speech", "2");
  await admin.click("Add L4");
  await admin.page.locator(".platform summary").click();
  await field(admin, "Rates for an hour: GPU").fill("3600");
  await admin.sees("[aria-label='Nodes that change']", /fresh\s+no platform.*l4/s);
  await apply(admin, 2);
}

/**
 * @param {Tab} admin
 * @param {Tab} member
 */
async function invite(admin, member) {
  await admin.follow("Pools");
  await admin.follow("People");
  await admin.click("Invite to vision");
  await admin.fill({ "Whom it is for": "A new colleague" });
  await admin.click("Make the link");
  const link = await admin.sees("dialog[open] .copyable code", /^http/);
  await admin.click("Done");

  await member.open(link);
  await member.fill({ "User name": "newcomer", ...PASSWORD });
  await member.click("Create my account");
}

/**
 * From the editor, which must be open or opening. Returns the run's id.
 * @param {Tab} member
 * @param {string} text
 * @param {RegExp} verdict
 */
async function submit(member, text, verdict) {
  await member.page.waitForURL(`${member.server.url}/`);
  await member.hydrated();
  await member.write(text);
  await member.sees(".verdict", verdict);
  await member.click("Submit");
  const id = await member.runId();
  await member.hydrated();
  return id;
}

test("an admin sets up an empty server, and a newcomer's run starts as the what-if said", async (context) => {
  const [server, browser, hold] = [new Server(), await launch(), await gate()];
  context.after(async () => {
    await browser.close();
    await server.stop();
  });
  await server.run(["server"]);
  const person = async () => new Tab(await browser.newPage({ viewport: { width: 1360, height: 860 } }), server);
  const [admin, member] = [await person(), await person()];

  await becomeTheFirstAdmin(admin);
  server.paste(await createAPool(admin), 4);
  await shareItBetweenTwoTeams(admin);
  await invite(admin, member);

  await submit(member, workflow("first", `${hold.wait} || true`, { gpu: 2 }), /Starts now on fresh.*7,?200/s);
  await member.sees(".run-head", /Running/);
  await member.follow("Editor");
  const second = await submit(member, workflow("second", `${hold.wait} || true`, { gpu: 2 }), /uses 2 of its quota of 2/);
  await member.sees(".reason", /uses 2 of its quota of 2/);

  await admin.follow("Pools");
  await admin.follow("research");
  await field(admin, "GPU quota of vision").fill("4");
  await admin.sees(".what-if .verdict", /1 queued run would start now/);
  await admin.sees("[aria-label^='The queue'] tbody", new RegExp(`^${second}\\s+vision\\s+waits for quota\\s+starts now$`));
  await member.sees(".run-head", /Pending/);
  await apply(admin, 3, "For the deadline");
  await member.sees(".run-head", /Running/);

  await admin.click("History");
  await admin.click("Roll back to revision 2");
  await admin.sees("[aria-label='Running work']", new RegExp(`vision uses 4 GPUs, 2 over the new quota of 2.*${second}`, "s"));
  await apply(admin, 4);
  await until(async () => assert.equal(await field(admin, "GPU quota of vision").inputValue(), "2"));
  await member.sees(".run-head", /Running/);

  hold.open();
  await member.sees(".run-head", /Completed/);
  const cost = Number((await member.sees(".facts", /Cost\s+\$\d/)).match(/Cost\s+\$([\d.,]+)/)?.[1].replaceAll(",", ""));
  await member.follow("Usage");
  const row = await member.sees("[aria-label='By team'] tbody", /^vision.*\$\d/s);
  // The first run had as many GPUs, for longer.
  assert.ok(cost > 0 && Number(row.match(/\$([\d.,]+)/)?.[1].replaceAll(",", "")) > 2 * cost, `${cost} of ${row}`);
  admin.assertWellBehaved();
  member.assertWellBehaved();
});
