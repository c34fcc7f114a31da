// Prints the licences of the crates and npm packages that are inside the binary, each text once.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** @typedef {{ name: string, version: string, license: string, credit: string[], folder: string }} Part */

const EDITOR = "app/editor";

/** @param {string} command */
const cargo = (command) => execFileSync("cargo", command.split(" "), { encoding: "utf8", maxBuffer: 1 << 28 });

/** @returns {Part[]} */
function crates() {
  // The tree, unlike the metadata, knows which features each half is built with.
  const halves = ["slotwise", "slotwise-app --features hydrate,editor --target wasm32-unknown-unknown"];
  const trees = halves.map((half) => cargo(`tree --locked --edges normal,no-proc-macro --prefix none -p ${half}`));
  const linked = new Set(trees.join("").match(/^\S+ v\S+/gm));
  /** @type {(Part & { source: ?string, repository: ?string, authors: string[], manifest_path: string })[]} */
  const packages = JSON.parse(cargo("metadata --locked --all-features --format-version 1")).packages;
  return packages
    .filter(({ name, version, source }) => source && linked.has(`${name} v${version}`))
    .map((it) => ({ ...it, credit: [...it.authors, it.repository ?? ""], folder: dirname(it.manifest_path) }));
}

/** @returns {Part[]} */
function npmPackages() {
  /** @type {Record<string, { version: string, license: string, dev?: boolean }>} */
  const locked = JSON.parse(readFileSync(join(EDITOR, "package-lock.json"), "utf8")).packages;
  return Object.entries(locked)
    .filter(([path, { dev }]) => path && !dev && !path.includes("esbuild"))
    .map(([path, it]) => ({ ...it, name: path.replace(/.*node_modules\//, ""), credit: [], folder: join(EDITOR, path) }));
}

/**
 * Also those one folder down, where a crate keeps the C library that it wraps.
 * @param {string} folder
 * @returns {string[]}
 */
function licenceTexts(folder, depth = 1) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return depth > 0 ? licenceTexts(path, depth - 1) : [];
    const isLicence = /^(licen[cs]e|copying|copyright|notice|unlicense)/i.test(entry.name) && !/\.(rs|js|ts)$/.test(path);
    return isLicence && existsSync(path) ? [readFileSync(path, "utf8").replaceAll("\r", "").trim()] : [];
  });
}

/** @type {Map<string, Set<string>>} */
const usersOfText = new Map();
for (const { name, version, license, credit, folder } of [...crates(), ...npmPackages()]) {
  const texts = licenceTexts(folder);
  if (texts.length === 0) texts.push([`Under ${license}. The package holds no text of it.`, ...credit].join("\n").trim());
  for (const text of texts) usersOfText.set(text, (usersOfText.get(text) ?? new Set()).add(`${name} ${version} (${license})`));
}
console.log("Slotwise contains Rust's standard library (MIT OR Apache-2.0), SQLite (public domain), and what follows.");
for (const [text, users] of usersOfText) console.log(`\n${"=".repeat(78)}\n${[...users].join("\n")}\n\n${text}`);
