// One file's text box. Colours and sizes are in style/code.css.

import { acceptCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { forEachDiagnostic, nextDiagnostic, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension, StateEffect } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

import { apply, completion, diagnostic, difference, hover } from "./assist";
import { hints, setHints, showsHints } from "./hints";
import { isTemplated, language, setTemplated } from "./language";
import type { Hint, Problem, Question } from "./shapes";

export { Intake, watchDrops } from "./intake";
export { WorkerLink } from "./link";

/** Most text is broken for a moment as it is typed, and its hints should not flicker. */
const FADE_AFTER_MS = 350;

const common: Extension = [
  lineNumbers(),
  highlightActiveLine(),
  highlightActiveLineGutter(),
  // A pasted non-breaking space looks like indentation and is not.
  highlightSpecialChars({ addSpecialChars: /\u00a0/ }),
  history(),
  bracketMatching(),
  syntaxHighlighting(classHighlighter),
  keymap.of([
    // The page submits on this key, so it must not add a line first.
    { key: "Mod-Enter", run: () => true },
    { key: "Tab", run: acceptCompletion },
    { key: "F8", run: nextDiagnostic },
    indentWithTab,
    ...defaultKeymap,
    ...historyKeymap,
    ...searchKeymap,
  ]),
];

export class Editor {
  readonly #view: EditorView;
  readonly #changed: (text: string) => void;
  #problems = "[]";
  #fading: ReturnType<typeof setTimeout> | undefined;

  /** `name` is the file's, and chooses the colours. */
  constructor(
    parent: HTMLElement,
    name: string,
    label: string,
    readOnly: boolean,
    changed: (text: string) => void,
    text: string,
  ) {
    this.#changed = changed;
    this.#view = new EditorView({
      parent,
      doc: text,
      extensions: [
        common,
        language(name, text),
        EditorState.readOnly.of(readOnly),
        // Without `tabindex`, checkers take the box for a region that scrolls and cannot be reached.
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) changed(update.state.doc.toString());
        }),
      ],
    });
  }

  assist(complete: Question, explain: Question): void {
    this.#view.dispatch({
      effects: StateEffect.appendConfig.of([completion(complete), hover(explain), hints]),
    });
  }

  /** A small change leaves the cursor and the view alone. Another text is shown from its top. */
  setText(text: string): void {
    const before = this.#view.state.doc.toString();
    if (before === text) return;
    const after = text.replace(/\r\n?/g, "\n");
    if (before === after) return this.#changed(after);
    const edit = difference(before, after);
    apply(this.#view, [edit]);
    if (edit.to - edit.from > before.length / 2) {
      this.#view.dispatch({ selection: { anchor: 0 }, scrollIntoView: true });
    }
  }

  /** It follows every keystroke, so it takes one update of the view, and none if all is in place. */
  annotate(problemsJson: string, hintsJson: string, hasTags: boolean): void {
    const { state } = this.#view;
    const problems: Problem[] = JSON.parse(problemsJson);
    const remarks: Hint[] | null = JSON.parse(hintsJson);
    const inText = problems.filter(({ to }) => to <= state.doc.length);
    const marked: { from: number; to: number }[] = [];
    forEachDiagnostic(state, (_, from, to) => marked.push({ from, to }));
    const areMarked =
      problemsJson === this.#problems &&
      marked.length === inText.length &&
      inText.every(({ from, to }) => marked.some((mark) => mark.from === from && mark.to === to));
    this.#problems = problemsJson;

    const effects: StateEffect<unknown>[] = [];
    if (remarks && !showsHints(state, remarks)) effects.push(setHints.of(remarks));
    if (hasTags !== isTemplated(state)) effects.push(setTemplated.of(hasTags));
    if (!areMarked || effects.length > 0) {
      this.#view.dispatch(areMarked ? {} : setDiagnostics(state, inText.map(diagnostic)), { effects });
    }
    clearTimeout(this.#fading);
    if (!remarks) this.#fading = setTimeout(() => this.#view.dispatch({ effects: setHints.of(null) }), FADE_AFTER_MS);
  }

  applyEdits(json: string): void {
    apply(this.#view, JSON.parse(json));
    this.#view.focus();
  }

  select(from: number, to: number): void {
    this.#view.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
    this.#view.focus();
  }

  destroy(): void {
    clearTimeout(this.#fading);
    this.#view.destroy();
  }
}
