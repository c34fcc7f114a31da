// A tree that was stretched at a key must be the one that the grammar would have made.

import assert from "node:assert/strict";
import test from "node:test";

import { yamlLanguage } from "@codemirror/lang-yaml";

import { difference } from "../src/difference";
import { stretched } from "../src/stretch";

const TEXT = `# Notes, on: this
workflow:
  name: &name tune  # short
  'quoted key': "a \\"b\\" \\x41 c"
  ? long key
  : !tag value over
    two lines
  tasks:
  - name: *name
    command: [python, -m, 'it''s', {a: b1, c: [d]}]
    script: |
      import os  # one
      - a: b

      pass
    folded: >-
      some text
  - - nested: x
      next: y
---
last: 1
`;
const KEYS = [..."abz_09 :#-'\"\\[]{},|>&*!?.%\n"];

function nodesOf(tree) {
  const nodes = [];
  tree.iterate({ enter: ({ name, from, to }) => void nodes.push(`${name} ${from} ${to}`) });
  return nodes;
}

function seeded(state) {
  return (below) => (state = (state * 48271) % 0x7fffffff) % below;
}

test("a stretched tree is the parsed one", () => {
  const random = seeded(1);
  let checked = 0;
  for (let round = 0; round < 200; round++) {
    // Long enough for the tree to be several buffers.
    let text = TEXT.repeat(1 + (round % 3));
    let tree = yamlLanguage.parser.parse(text);
    for (let key = 0; key < 50; key++) {
      const at = random(text.length);
      const after = text.slice(0, at) + (random(3) ? KEYS[random(KEYS.length)] : "") + text.slice(at + random(3));
      const next = stretched(tree, text, difference(text, after));
      if (!next) continue;
      assert.deepEqual(nodesOf(next), nodesOf(yamlLanguage.parser.parse(after)), JSON.stringify(after.slice(Math.max(at - 20, 0), at + 20)));
      [text, tree] = [after, next];
      checked++;
    }
  }
  assert.ok(checked > 1000, `only ${checked} keys stretched the tree`);
});
