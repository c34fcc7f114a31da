// YAML that is a Jinja template. The tags are hidden from YAML's parser and coloured apart.
// CodeMirror's own Jinja package would bring the parsers of HTML, CSS and JavaScript with it, and
// takes a token such as `{{input:0}}` for a mistake.

import { type Extension, Prec, type Range, StateField, type Text, type Transaction } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

import { placeInAWord } from "./word";
import { yaml } from "./yaml";

interface Tag {
  from: number;
  text: string;
  kind: "token" | "expression" | "statement" | "comment";
}

// A tag that is still open ends the search at the next of its kind, which keeps the work linear.
const TAG = new RegExp(
  [
    /(\{\{ *(?:output|workflow_id|(?:input|host) *:(?:[^{}\n]|\{\{[^{}\n]*\}\}){0,200}) *\}\})/,
    /(\{\{(?:(?!\{\{)[^])*?\}\})/,
    /(\{%(?:(?!\{%)[^])*?%\})/,
    /\{#(?:(?!\{#)[^])*?#\}/,
  ]
    .map((form) => form.source)
    .join("|"),
);
const RAW = /^\{%[-+]?\s*raw\b/;
const END_OF_RAW = /\{%[-+]?\s*endraw\b/;
const WORD = /("[^"\n]*"|'[^'\n]*')|(\d[\d._]*)|\w+/g;
const KEYWORD =
  /^(?:(?:end)?(?:for|if|raw|set|with|macro|call|filter)|elif|else|in|is|not|and|or|true|false|none)$/i;

function tagsOf(text: string): Tag[] {
  const tags: Tag[] = [];
  const next = new RegExp(TAG, "g");
  for (let found = next.exec(text); found; found = next.exec(text)) {
    const [whole, token, expression, statement] = found;
    const kind = token ? "token" : expression ? "expression" : statement ? "statement" : "comment";
    tags.push({ from: found.index, text: whole, kind });
    if (RAW.test(whole)) {
      const length = text.slice(next.lastIndex).search(END_OF_RAW);
      if (length < 0) break;
      next.lastIndex += length;
    }
  }
  return tags;
}

/** Of the same length, with a plain word for each tag that leaves text behind and spaces for the rest. */
function withoutTags(text: string): string {
  let plain = "";
  for (const tag of tagsOf(text)) {
    const blank = tag.text.replace(/./g, " ");
    const isSilent = tag.kind === "statement" || tag.kind === "comment";
    plain += text.slice(plain.length, tag.from);
    plain += isSilent ? blank : blank.replace(/^ +/, (spaces) => "x".repeat(spaces.length));
  }
  return plain + text.slice(plain.length);
}

function marksOf({ from, text, kind }: Tag): Range<Decoration>[] {
  const mark = (name: string, at: number, length: number): Range<Decoration> =>
    Decoration.mark({ class: name }).range(from + at, from + at + length);
  const marks = [mark(`jinja jinja-${kind}`, 0, text.length)];
  if (kind === "token" || kind === "comment") return marks;
  for (const { 0: word, 1: quoted, 2: number, index } of text.matchAll(WORD)) {
    const name = quoted ? "string" : number ? "number" : KEYWORD.test(word) ? "keyword" : "name";
    marks.push(mark(`jinja-${name}`, index, word.length));
  }
  return marks;
}

/** More than a person writes by hand. The rest of a generated file goes without colour. */
const MOST_COLOURED = 2000;

function marksIn(doc: Text): DecorationSet {
  return Decoration.set(tagsOf(doc.toString()).slice(0, MOST_COLOURED).flatMap(marksOf), true);
}

/** A word can matter where there is no tag yet, as the `endraw` of a `raw` does. */
function leavesTagsAlone(change: Transaction, marks: DecorationSet): boolean {
  const at = placeInAWord(change);
  if (at === undefined || change.startState.doc.lineAt(at).text.includes("{")) return false;
  let isInATag = false;
  marks.between(at, at, () => void (isInATag = true));
  return !isInATag;
}

const colours = StateField.define<DecorationSet>({
  create: ({ doc }) => marksIn(doc),
  update: (marks, change) =>
    !change.docChanged || leavesTagsAlone(change, marks) ? marks.map(change.changes) : marksIn(change.newDoc),
  provide: (field) => EditorView.decorations.from(field),
});

/** The highest decorations are the innermost elements, whose colour wins. */
export const templatedYaml: Extension = [yaml(withoutTags), Prec.highest(colours)];
