// The syntax's colours. CodeMirror's own are worked out again at every key, for all the lines in view.

import { syntaxTree } from "@codemirror/language";
import { type Extension, Prec, RangeSetBuilder } from "@codemirror/state";
import { Decoration, type DecorationSet, type EditorView, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import { classHighlighter, highlightTree } from "@lezer/highlight";

import { isStretched } from "./stretch";
import { placeInAWord } from "./word";

const marks = new Map<string, Decoration>();

/** What is typed at a token's end belongs to it, or the tree would not have been stretched. */
function markOf(classes: string): Decoration {
  const mark = marks.get(classes) ?? Decoration.mark({ class: classes, inclusiveEnd: true });
  marks.set(classes, mark);
  return mark;
}

function inView({ state, visibleRanges }: EditorView): DecorationSet {
  const all = new RangeSetBuilder<Decoration>();
  const add = (from: number, to: number, classes: string) => all.add(from, to, markOf(classes));
  for (const { from, to } of visibleRanges) highlightTree(syntaxTree(state), classHighlighter, add, from, to);
  return all.finish();
}

class Colours {
  decorations: DecorationSet;

  constructor(view: EditorView) {
    this.decorations = inView(view);
  }

  update({ view, state, startState, changes, transactions, viewportMoved }: ViewUpdate): void {
    const [before, tree] = [syntaxTree(startState), syntaxTree(state)];
    // A parse that has yet to reach the lines in view would take their colours away meanwhile.
    const isBehind = tree.length > 0 && tree.length < view.viewport.to && !changes.empty;
    // A tree is stretched by the least edit that explains the text, which a paste is not.
    const isInAWord = transactions.every((it) => !it.docChanged || placeInAWord(it) !== undefined);
    const onlyMoves = tree === before ? changes.empty : isInAWord && isStretched(tree, before);
    if (!viewportMoved && (onlyMoves || isBehind)) {
      this.decorations = this.decorations.map(changes);
    } else {
      this.decorations = inView(view);
    }
  }
}

export const colours: Extension = Prec.high(ViewPlugin.fromClass(Colours, { decorations: (it) => it.decorations }));
