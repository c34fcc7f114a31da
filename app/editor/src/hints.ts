// Remarks at the ends of lines. They are attributes that the style sheet draws, so they are never
// selected, copied or in the cursor's way.

import { type EditorState, StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

import type { Hint } from "./shapes";

/** `null` keeps those that there are, as stale. They move with their lines meanwhile. */
export const setHints = StateEffect.define<Hint[] | null>();

interface Shown {
  lines: DecorationSet;
  isStale: boolean;
}

function decorate(doc: Text, all: Hint[]): DecorationSet {
  const decorations = all
    .filter(({ line }) => line <= doc.lines)
    .map(({ line, text, tone }) => {
      const attributes = { "data-hint": text, "data-hint-tone": tone };
      return Decoration.line({ attributes }).range(doc.line(line).from);
    });
  return Decoration.set(decorations, true);
}

export const hints = StateField.define<Shown>({
  create: () => ({ lines: Decoration.none, isStale: false }),
  update(shown, change) {
    const news = change.effects.find((effect) => effect.is(setHints));
    if (news?.value) return { lines: decorate(change.newDoc, news.value), isStale: false };
    if (!news && !change.docChanged) return shown;
    return { lines: shown.lines.map(change.changes), isStale: shown.isStale || news !== undefined };
  },
  provide: (field) => [
    EditorView.decorations.from(field, ({ lines }) => lines),
    EditorView.contentAttributes.from(field, ({ isStale }) => ({ "data-stale": String(isStale) })),
  ],
});

/** Whether those are the hints that there are. A text box that has no help takes none. */
export function showsHints(state: EditorState, all: Hint[]): boolean {
  const shown = state.field(hints, false);
  if (!shown) return true;
  const next = shown.lines.iter();
  const isNext = ({ line, text, tone }: Hint): boolean => {
    const [from, attributes] = [next.from, next.value?.spec.attributes];
    next.next();
    const saysIt = attributes?.["data-hint"] === text && attributes["data-hint-tone"] === tone;
    return saysIt && line <= state.doc.lines && from === state.doc.line(line).from;
  };
  return !shown.isStale && shown.lines.size === all.length && all.every(isNext);
}
