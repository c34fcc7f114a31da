// CodeMirror's YAML, with as little as can be parsed again at each key.

import { yamlLanguage } from "@codemirror/lang-yaml";
import { Language } from "@codemirror/language";
import { type Input, Parser, type PartialParse, Tree, TreeFragment } from "@lezer/common";

import { difference } from "./difference";
import { stretched } from "./stretch";

interface Parsed {
  text: string;
  tree: Tree;
  isWhole: boolean;
  /** How the grammar recovers from an error turns on the lengths of the words nearby. */
  isFlawless: boolean;
}

class YamlParser extends Parser {
  readonly #rewrite: (text: string) => string;
  #last: Parsed = { text: "", tree: Tree.empty, isWhole: true, isFlawless: false };

  constructor(rewrite: (text: string) => string) {
    super();
    this.#rewrite = rewrite;
  }

  // A rewrite can change text far from the edit, so the editor's own account of what can be used
  // again does not hold. That is worked out here, from the text as the grammar sees it.
  createParse(input: Input): PartialParse {
    const text = this.#rewrite(input.read(0, input.length));
    const last = this.#last;
    const edit = difference(last.text, text);
    const tree = last.isFlawless && stretched(last.tree, last.text, edit);
    if (tree) {
      this.#last = { ...last, text, tree };
      return { advance: () => tree, parsedPos: text.length, stopAt: () => {}, stoppedAt: null };
    }
    const change = { fromA: edit.from, toA: edit.to, fromB: edit.from, toB: edit.from + edit.insert.length };
    const fragments = TreeFragment.addTree(last.tree, [], !last.isWhole);
    const parse = yamlLanguage.parser.startParse(text, TreeFragment.applyChanges(fragments, [change]));
    const advance = parse.advance.bind(parse);
    parse.advance = () => {
      const tree = advance();
      const isWhole = parse.stoppedAt === null;
      if (tree) this.#last = { text, tree, isWhole, isFlawless: isWhole && !hasErrors(tree) };
      return tree;
    };
    return parse;
  }
}

function hasErrors(tree: Tree): boolean {
  const cursor = tree.cursor();
  while (!cursor.type.isError && cursor.next());
  return cursor.type.isError;
}

/** `rewrite` gives the text that is parsed in place of the file's, and must keep its length. */
export function yaml(rewrite: (text: string) => string = (text) => text): Language {
  return new Language(yamlLanguage.data, new YamlParser(rewrite), [], yamlLanguage.name);
}
