// Most keys only make a word longer or shorter. The syntax tree is then the last one with its places
// moved, which is much quicker to make than to parse.

import { Tree, TreeBuffer } from "@lezer/common";

import type { Edit } from "./shapes";
import { WORD } from "./word";

const PROSE = /^[!-~][ -~]*$/;

/** For each of YAML's tokens, the characters that cannot end it or change its kind. */
const HARMLESS: Record<string, RegExp | undefined> = {
  Literal: WORD,
  QuotedLiteral: WORD,
  Comment: PROSE,
  BlockLiteralContent: PROSE,
};

/** A paste is parsed, since a buffer's places have only 16 bits. */
const LONGEST_INSERT = 8;

let last: { before: Tree; tree: Tree } | undefined;

/** `tree` is that of `before`, in YAML. There is no answer if the edit may do more than move places. */
export function stretched(tree: Tree, before: string, { from, to, insert }: Edit): Tree | undefined {
  const token = tree.resolveInner(from, -1);
  // Only what follows a character of the token is sure to belong to it.
  const follows = token.from < from && to <= token.to && insert.length <= LONGEST_INSERT;
  // Spaces are harmless only where they cannot be indentation.
  let start = from - 1;
  while (start > token.from && before[start] === " ") start--;
  if (!follows || !HARMLESS[token.name]?.test(before.slice(start, to) + insert)) return undefined;
  last = { before: tree, tree: moved(tree, to, insert.length - (to - from)) };
  return last.tree;
}

export const isStretched = (tree: Tree, before: Tree): boolean => tree === last?.tree && before === last.before;

/** A copy in which every place from `at` on has moved. It shares all the nodes that it can. */
function moved(tree: Tree, at: number, by: number): Tree {
  const children = tree.children.map((child, index) => {
    const inChild = at - (tree.positions[index] ?? 0);
    if (inChild <= 0 || inChild > child.length) return child;
    return child instanceof Tree ? moved(child, inChild, by) : movedBuffer(child, inChild, by);
  });
  const positions = tree.positions.map((place) => (place >= at ? place + by : place));
  return new Tree(tree.type, children, positions, tree.length + by, tree.propValues);
}

function movedBuffer({ buffer, length, set }: TreeBuffer, at: number, by: number): TreeBuffer {
  // Each node is four numbers, of which the middle two are its start and its end.
  const nodes = buffer.slice();
  for (let index = 1; index < nodes.length; index += index % 2 ? 1 : 3) {
    const place = nodes[index] ?? 0;
    if (place >= at) nodes[index] = place + by;
  }
  return new TreeBuffer(nodes, length + by, set);
}
