// Completion, hover text and fixes. Rust knows the answers; this only shows them.

import { autocompletion, type CompletionSource } from "@codemirror/autocomplete";
import { isolateHistory } from "@codemirror/commands";
import type { Diagnostic } from "@codemirror/lint";
import type { Extension } from "@codemirror/state";
import { type EditorView, hoverTooltip } from "@codemirror/view";

import type { Completions, Edit, Hover, Problem, Question } from "./shapes";

/** A message whose parts in backticks are code. */
function prose(text: string): HTMLElement {
  const paragraph = document.createElement("p");
  text.split("`").forEach((part, position) => {
    if (position % 2 === 0) return paragraph.append(part);
    const code = paragraph.appendChild(document.createElement("code"));
    code.className = "quoted";
    code.textContent = part;
  });
  return paragraph;
}

export function completion(ask: Question): Extension {
  const source: CompletionSource = (context) => {
    const answer = ask(context.state.doc.toString(), context.pos);
    if (answer === undefined) return null;
    const { from, to, options, areAll }: Completions = JSON.parse(answer);
    const typed = context.state.sliceDoc(from, to);
    // A list that opens unasked on nothing, or on a finished word, would swallow the next Enter.
    // Where one of a few values must follow, that is welcome.
    const finished = options.some((option) => option.insert === typed);
    if (!context.explicit && ((typed === "" && !areAll) || finished)) return null;
    return {
      from,
      to,
      options: options.map(({ label, insert, detail, help }) => ({
        label,
        detail,
        info: () => (help === "" ? null : prose(help)),
        apply: insert,
      })),
    };
  };
  return autocompletion({
    override: [source],
    icons: false,
    // A key leads on to its values, and `input:` to the inputs.
    activateOnCompletion: ({ apply }) => typeof apply === "string" && /[: ]$/.test(apply),
    // Among equal matches, Rust's order is the more useful than the alphabet's.
    compareCompletions: () => 0,
  });
}

export function hover(ask: Question): Extension {
  return hoverTooltip((view, offset) => {
    const answer = ask(view.state.doc.toString(), offset);
    if (answer === undefined) return null;
    const { from, to, title, text }: Hover = JSON.parse(answer);
    const dom = document.createElement("div");
    dom.className = "cm-help";
    dom.appendChild(document.createElement("strong")).textContent = title;
    dom.append(prose(text));
    return { pos: from, end: to, create: () => ({ dom }) };
  });
}

/** Applies `edits` as one step of the history, so that one undo takes them back. */
export function apply(view: EditorView, edits: Edit[]): void {
  view.dispatch({ changes: edits, annotations: isolateHistory.of("full") });
}

export function diagnostic({ from, to, severity, message, help, fixes }: Problem): Diagnostic {
  const actions = fixes.map(({ label, edits }) => ({
    name: label,
    apply: (view: EditorView) => apply(view, edits),
  }));
  const renderMessage = () => prose(help === null ? message : `${message} ${help}`);
  return { from, to, severity, message, renderMessage, actions };
}
