// What has changed from one text to the next.

import type { Edit } from "./shapes";

/** The one edit that makes `after` of `before`, and leaves their common start and end alone. */
export function difference(before: string, after: string): Edit {
  const shorter = Math.min(before.length, after.length);
  const start = longest(shorter, (length) => before.slice(0, length) === after.slice(0, length));
  const end = longest(shorter - start, (length) => before.slice(-length) === after.slice(-length));
  return { from: start, to: before.length - end, insert: after.slice(start, after.length - end) };
}

/** By halving: a loop over the characters is slow until the browser has compiled it. */
function longest(most: number, isCommon: (length: number) => boolean): number {
  let least = 0;
  while (least < most) {
    const middle = Math.ceil((least + most) / 2);
    if (isCommon(middle)) least = middle;
    else most = middle - 1;
  }
  return least;
}
