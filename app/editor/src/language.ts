// Colours a file by its language, for as long as that is safe.

import { indentUnit } from "@codemirror/language";
import { Compartment, EditorState, type Extension, StateEffect, StateField, type Transaction } from "@codemirror/state";
import { EditorView, ViewPlugin } from "@codemirror/view";

import { templatedYaml } from "./jinja";
import { placeInAWord } from "./word";
import { yaml } from "./yaml";

// CodeMirror walks its syntax tree by recursion, so a few thousand levels overflow the stack.
const DEEPEST = 500;
const NESTED_LISTS = new RegExp(`(?:[-?] +){${DEEPEST}}`);

function isTooDeep(text: string): boolean {
  let depth = 0;
  for (const bracket of text.match(/[[\]{}()]/g) ?? []) {
    depth = "[{(".includes(bracket) ? depth + 1 : Math.max(0, depth - 1);
    if (depth > DEEPEST) return true;
  }
  return NESTED_LISTS.test(text);
}

const isMadeTooDeep = (change: Transaction): boolean =>
  placeInAWord(change) === undefined && isTooDeep(change.newDoc.toString());

const PLAIN: Extension = [];
const YAML: Extension = yaml();
let python: Extension = PLAIN;

/** The file goes without colour until its grammar has come, or if that cannot be fetched. */
const fetchPython = ViewPlugin.define((view) => {
  const colour = ({ pythonLanguage }: typeof import("./later")) => {
    python = pythonLanguage;
    view.dispatch({});
  };
  import("./later").then(colour, () => {});
  return {};
});

/** Says whether a YAML file is a template, which only its contents tell. */
export const setTemplated = StateEffect.define<boolean>();

const templated = StateField.define<boolean>({
  create: () => false,
  update: (was, change) => change.effects.find((effect) => effect.is(setTemplated))?.value ?? was,
});

export const isTemplated = (state: EditorState): boolean => state.field(templated);

function languageOf(name: string, hasTags: boolean): Extension {
  if (name.endsWith(".py")) return python;
  if (hasTags) return templatedYaml;
  return /\.(ya?ml|json)$/.test(name) ? YAML : PLAIN;
}

export function language(name: string, text: string): Extension {
  const chosen = new Compartment();
  const switchOff = EditorState.transactionExtender.of((change) =>
    change.docChanged && chosen.get(change.startState) !== PLAIN && isMadeTooDeep(change)
      ? { effects: chosen.reconfigure(PLAIN) }
      : null,
  );
  // Not with the change itself: a language that is added first parses the text from before it.
  const switchOn = EditorView.updateListener.of(({ transactions, state, view }) => {
    const wanted = languageOf(name, state.field(templated));
    if (transactions.length > 0 && chosen.get(state) !== wanted && !isTooDeep(state.doc.toString())) {
      view.dispatch({ effects: chosen.reconfigure(wanted) });
    }
  });
  const forPython = name.endsWith(".py") ? [fetchPython, indentUnit.of("    ")] : [];
  return [forPython, templated, chosen.of(isTooDeep(text) ? PLAIN : languageOf(name, false)), switchOff, switchOn];
}
