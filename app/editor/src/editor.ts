// One file's text box. Colours and sizes are in style/code.css.

import { acceptCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { forEachDiagnostic, nextDiagnostic, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension, StateEffect, type Text, type Transaction } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  logException,
} from "@codemirror/view";

import { apply, completion, diagnostic, hover } from "./assist";
import { colours } from "./colours";
import { difference } from "./difference";
import { hints, setHints, showsHints } from "./hints";
import { isTemplated, language, setTemplated } from "./language";
import type { Question, Remarks } from "./shapes";
import { Typing } from "./typing";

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
  colours,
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

/** Takes the new text, and may answer with its `Remarks`. */
type Changed = (text: string) => string | undefined;

export class Editor {
  readonly #box: EditorView;
  readonly #typing = new Typing();
  readonly #changed: Changed;
  #annotated: { doc?: Text; json?: string; problems: string } = { problems: "[]" };
  #fading: ReturnType<typeof setTimeout> | undefined;

  /** `name` is the file's, and chooses the colours. */
  constructor(
    parent: HTMLElement,
    name: string,
    label: string,
    readOnly: boolean,
    changed: Changed,
    text: string,
  ) {
    this.#changed = changed;
    this.#box = new EditorView({
      parent,
      doc: text,
      extensions: [
        this.#typing.extension,
        common,
        language(name, text),
        EditorState.readOnly.of(readOnly),
        // Without `tabindex`, checkers take the box for a region that scrolls and cannot be reached.
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
      ],
      dispatchTransactions: (all, view) => this.#typing.update(view, [...all, ...this.#follow(all)]),
    });
    this.#typing.attach(this.#box);
  }

  /** With every key in it. */
  get #view(): EditorView {
    this.#typing.catchUp(this.#box);
    return this.#box;
  }

  /** A change of the text and its remarks take one update of the view, and so one layout. */
  #follow(transactions: readonly Transaction[]): Transaction[] {
    const state = transactions.at(-1)?.state;
    if (!state || !transactions.some(({ docChanged }) => docChanged)) return [];
    try {
      const json = this.#changed(state.doc.toString());
      return json === undefined ? [] : this.#annotation(state, json);
    } catch (error) {
      // The text must still take the key.
      logException(state, error);
      return [];
    }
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
    if (before === after) return void this.#changed(after);
    const edit = difference(before, after);
    apply(this.#view, [edit]);
    if (edit.to - edit.from > before.length / 2) {
      this.#view.dispatch({ selection: { anchor: 0 }, scrollIntoView: true });
    }
  }

  annotate(json: string): void {
    // A key has brought its own remarks, and its update can stay held.
    if (this.#has(this.#typing.state(this.#box), json)) return;
    const transactions = this.#annotation(this.#view.state, json);
    if (transactions.length > 0) this.#view.dispatch(transactions);
  }

  #has({ doc }: EditorState, json: string): boolean {
    return doc === this.#annotated.doc && json === this.#annotated.json;
  }

  /** What puts those remarks in place, which is nothing if they are there. */
  #annotation(state: EditorState, json: string): Transaction[] {
    if (this.#has(state, json)) return [];
    const before = this.#annotated;
    const remarks: Remarks = JSON.parse(json);
    this.#annotated = { doc: state.doc, json, problems: JSON.stringify(remarks.problems) };

    const inText = remarks.problems.filter(({ to }) => to <= state.doc.length);
    const marked: { from: number; to: number }[] = [];
    forEachDiagnostic(state, (_, from, to) => marked.push({ from, to }));
    const areMarked =
      this.#annotated.problems === before.problems &&
      marked.length === inText.length &&
      inText.every(({ from, to }) => marked.some((mark) => mark.from === from && mark.to === to));

    const effects: StateEffect<unknown>[] = [];
    if (remarks.hints && !showsHints(state, remarks.hints)) effects.push(setHints.of(remarks.hints));
    if (remarks.isTemplated !== isTemplated(state)) effects.push(setTemplated.of(remarks.isTemplated));
    if (this.#fading !== undefined) clearTimeout(this.#fading);
    const fade = () => this.#view.dispatch({ effects: setHints.of(null) });
    this.#fading = remarks.hints ? undefined : setTimeout(fade, FADE_AFTER_MS);
    if (areMarked && effects.length === 0) return [];
    return [state.update(areMarked ? {} : setDiagnostics(state, inText.map(diagnostic)), { effects })];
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
