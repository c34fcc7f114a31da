// What crosses from Rust, as JSON; app/src/editor/codemirror.rs has the other side.
// Every offset counts UTF-16 units, as JavaScript strings do.

export interface Edit {
  from: number;
  to: number;
  insert: string;
}

interface Fix {
  label: string;
  edits: Edit[];
}

export interface Problem {
  from: number;
  to: number;
  severity: "error" | "warning";
  message: string;
  help: string | null;
  fixes: Fix[];
}

export interface Completions {
  from: number;
  to: number;
  options: { label: string; insert: string; detail: string; help: string }[];
  /** Whether nothing but one of the options can go here. */
  areAll: boolean;
}

export interface Hint {
  /** From 1. */
  line: number;
  text: string;
  tone: string;
}

/** All that is shown in a text. */
export interface Remarks {
  problems: Problem[];
  /** `null` keeps the last ones, as stale. */
  hints: Hint[] | null;
  isTemplated: boolean;
}

export interface Hover {
  from: number;
  to: number;
  title: string;
  text: string;
}

/** Asks Rust about a place in the text. The answer is JSON, or nothing. */
export type Question = (text: string, offset: number) => string | undefined;

/** app/src/worker/messages.rs has the topics. */
export interface ToWorker {
  topic: string;
  json: string;
}
