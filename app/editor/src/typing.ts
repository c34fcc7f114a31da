// Takes a plain character straight into the text. Left to the browser, it is first written into the
// page and laid out, and CodeMirror then reads it back and draws the line again.

import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";

/** There VoiceOver, the menu of accents and the keyboard on the screen follow what the browser writes. */
const IS_APPLE = /^(Mac|iP)/.test(navigator.platform);

/** Input methods and dictation send no `keypress`, and so keep the browser's own way. */
function keypress(event: KeyboardEvent, view: EditorView): boolean {
  const isPlain = event.key.length === 1 && !(event.ctrlKey || event.metaKey || event.altKey);
  if (!isPlain || view.compositionStarted || view.state.readOnly) return false;
  view.dispatch(view.state.replaceSelection(event.key), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

export const directTyping: Extension = IS_APPLE ? [] : EditorView.domEventHandlers({ keypress });
