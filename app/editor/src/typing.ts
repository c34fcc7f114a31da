// The keys that most of typing is: plain characters, Backspace and Delete.

import { deleteCharBackward, deleteCharForward } from "@codemirror/commands";
import type { EditorState, Extension, Transaction } from "@codemirror/state";
import { type Command, EditorView, keymap } from "@codemirror/view";

/** There VoiceOver, the menu of accents and the keyboard on the screen follow what the browser writes. */
const IS_APPLE = /^(Mac|iP)/.test(navigator.platform);

/**
 * Left to the browser, a character is first written into the page and laid out, and CodeMirror then
 * reads it back and draws the line again. Input methods and dictation send no `keypress`, and keep that way.
 */
function typeDirectly(event: KeyboardEvent, view: EditorView): boolean {
  const isPlain = event.key.length === 1 && !(event.ctrlKey || event.metaKey || event.altKey);
  if (!isPlain || view.compositionStarted || view.state.readOnly) return false;
  view.dispatch(view.state.replaceSelection(event.key), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/**
 * Moving the cursor lays the page out. So a key's update of the view is held until the event's next
 * listener: the preview is drawn in the microtasks between the two, and then one layout does for both.
 */
export class Typing {
  #isInAKey = false;
  #held: readonly Transaction[] = [];

  readonly extension: Extension = [
    keymap.of([
      { key: "Backspace", run: (view) => this.#asKey(view, deleteCharBackward) },
      { key: "Delete", run: (view) => this.#asKey(view, deleteCharForward) },
    ]),
    IS_APPLE
      ? []
      : EditorView.domEventHandlers({
          keypress: (event, view) => this.#asKey(view, () => typeDirectly(event, view)),
        }),
  ];

  /** Once the view has its own listeners, which must come first. */
  attach(view: EditorView): void {
    for (const type of ["keydown", "keypress"]) view.contentDOM.addEventListener(type, () => this.catchUp(view));
  }

  /** In place of the view's own `update`. */
  update(view: EditorView, transactions: readonly Transaction[]): void {
    this.catchUp(view);
    if (this.#isInAKey) this.#held = transactions;
    else view.update(transactions);
  }

  /** What the view's state is, or is about to be. */
  state(view: EditorView): EditorState {
    return this.#held.at(-1)?.state ?? view.state;
  }

  catchUp(view: EditorView): void {
    const held = this.#held;
    this.#held = [];
    if (held.length > 0) view.update(held);
  }

  #asKey(view: EditorView, command: Command): boolean {
    this.#isInAKey = true;
    try {
      return command(view);
    } finally {
      this.#isInAKey = false;
    }
  }
}
