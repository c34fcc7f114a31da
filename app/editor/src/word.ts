// Most keys only make a word longer or shorter, and then all that is drawn in the text just moves.

import type { Transaction } from "@codemirror/state";

export const WORD = /^\w+$/;
/** More than a key changes. */
const LONGEST = 8;

/** Where the change is, if it only adds or removes letters and digits that follow another. */
export function placeInAWord({ changes, startState }: Transaction): number | undefined {
  const places: (number | undefined)[] = [];
  changes.iterChanges((from, to, _from, _to, insert) => {
    const isShort = from > 0 && to - from + insert.length <= LONGEST;
    places.push(isShort && WORD.test(startState.doc.sliceString(from - 1, to) + insert.toString()) ? from : undefined);
  });
  return places.length === 1 ? places[0] : undefined;
}
