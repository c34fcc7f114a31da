// Files and folders that were dropped or picked. app/src/editor/intake.rs decides what becomes of them.

import type { Ignore } from "ignore";

/** A folder's children are read only when asked for, so an ignored one costs nothing. */
interface Item {
  name: string;
  file?: () => Promise<File>;
  children?: () => Promise<Item[]>;
}

interface Rules {
  /** The folder that they are relative to, with its `/`. */
  base: string;
  patterns: Ignore;
}

const BLOCK = 512;

function fromEntry(entry: FileSystemEntry): Item {
  if (entry.isFile) {
    const file = () => new Promise<File>((...answer) => (entry as FileSystemFileEntry).file(...answer));
    return { name: entry.name, file };
  }
  const readAll = async () => {
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const all: Item[] = [];
    // Entries come a hundred at a time.
    for (;;) {
      const some = await new Promise<FileSystemEntry[]>((...answer) => reader.readEntries(...answer));
      if (some.length === 0) return all;
      all.push(...some.map(fromEntry));
    }
  };
  let read: Promise<Item[]> | undefined;
  return { name: entry.name, children: () => (read ??= readAll()) };
}

function fromFiles(files: File[], depth = 0): Item[] {
  const items: Item[] = [];
  const folders = new Map<string, File[]>();
  for (const file of files) {
    const [name = "", ...below] = (file.webkitRelativePath || file.name).split("/").slice(depth);
    if (below.length === 0) items.push({ name, file: async () => file });
    else folders.get(name)?.push(file) ?? folders.set(name, [file]);
  }
  for (const [name, inside] of folders) items.push({ name, children: async () => fromFiles(inside, depth + 1) });
  return items;
}

async function find(items: Item[] | undefined, path: string): Promise<File | undefined> {
  const [name, ...below] = path.split("/");
  const item = items?.find((item) => item.name === name);
  return below.length === 0 ? item?.file?.() : item && find(await item.children?.(), below.join("/"));
}

/** As in git, the rules of a deeper folder win. */
function isIgnored(rules: Rules[], path: string): boolean {
  return rules.reduce((ignored, { base, patterns }) => {
    const found = patterns.test(path.slice(base.length));
    return found.ignored || (ignored && !found.unignored);
  }, false);
}

function tarHeader(name: string, size: number, executable: boolean): Uint8Array<ArrayBuffer> {
  const header = new Uint8Array(BLOCK);
  const write = (at: number, text: string) => new TextEncoder().encodeInto(text, header.subarray(at));
  write(0, name);
  write(100, executable ? "0000755" : "0000644");
  write(124, size.toString(8).padStart(11, "0"));
  // The checksum counts its own place as spaces. The type follows it.
  write(148, "        0");
  write(148, `${header.reduce((sum, byte) => sum + byte).toString(8).padStart(6, "0")}\0`);
  return header;
}

export class Intake {
  #top: Item[];
  readonly #files = new Map<string, File>();

  constructor(top: Item[]) {
    this.#top = top;
  }

  static picked(input: HTMLInputElement): Intake {
    const intake = new Intake(fromFiles([...(input.files ?? [])]));
    // Or picking the same again would be no change.
    input.value = "";
    return intake;
  }

  /**
   * JSON of what git would not ignore, stopping past `most` files. The paths are relative to a
   * folder that came alone.
   */
  async list(most: number): Promise<string> {
    const [only] = this.#top;
    const folder = this.#top.length === 1 && only?.children ? only.name : null;
    if (folder !== null) this.#top = (await only?.children?.()) ?? [];
    let ignored = 0;
    const walk = async (items: Item[], base: string, above: Rules[]): Promise<void> => {
      const rules = [...above];
      // Files that were chosen one by one are all meant.
      for (const name of folder === null && base === "" ? [] : [".git/info/exclude", ".gitignore"]) {
        const text = await (await find(items, name))?.text();
        if (!text) continue;
        const { ignore } = await import("./later");
        rules.push({ base, patterns: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) });
      }
      for (const item of items) {
        const path = base + item.name;
        if (item.name === ".git" || this.#files.size > most) continue;
        if (isIgnored(rules, item.children ? `${path}/` : path)) ignored += 1;
        else if (item.children) await walk(await item.children(), `${path}/`, rules);
        else if (item.file) this.#files.set(path, await item.file());
      }
    };
    await walk(this.#top, "", []);
    const files = Object.fromEntries([...this.#files].map(([path, file]) => [path, file.size]));
    return JSON.stringify({ folder, files, ignored });
  }

  /** Of any file, ignored or not. Undefined if there is none. */
  async size(path: string): Promise<number | undefined> {
    const file = this.#files.get(path) ?? (await find(this.#top, path));
    if (file) this.#files.set(path, file);
    return file?.size;
  }

  async bytes(path: string): Promise<Uint8Array> {
    return new Uint8Array(await this.#file(path).arrayBuffer());
  }

  /** A tar archive that names each file by its position in `paths`. Nothing is copied into memory. */
  async archive(paths: string[]): Promise<Blob> {
    const parts: BlobPart[] = [];
    for (const [position, path] of paths.entries()) {
      const file = this.#file(path);
      // A browser is not told a file's mode.
      const executable = /^(#!|\x7fELF)/.test(await file.slice(0, 4).text());
      const padding = new Uint8Array((BLOCK - (file.size % BLOCK)) % BLOCK);
      parts.push(tarHeader(String(position), file.size, executable), file, padding);
    }
    return new Blob([...parts, new Uint8Array(2 * BLOCK)], { type: "application/x-tar" });
  }

  #file(path: string): File {
    const file = this.#files.get(path);
    if (!file) throw new Error(`${path} was not among the files`);
    return file;
  }
}

/**
 * Takes files that are dropped anywhere, before a text box pastes them in or the browser leaves
 * the page to show them. Returns what stops it.
 */
export function watchDrops(hovers: (is: boolean) => void, dropped: (intake: Intake) => void): () => void {
  const stop = new AbortController();
  let depth = 0;
  for (const type of ["dragenter", "dragover", "dragleave", "drop"] as const) {
    const listener = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      depth = { dragenter: depth + 1, dragover: depth, dragleave: Math.max(0, depth - 1), drop: 0 }[type];
      hovers(depth > 0);
      if (type !== "drop") return;
      // They can be had only during the event.
      const items = [...event.dataTransfer.items].flatMap((item) => {
        const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
        return entry?.isDirectory ? [fromEntry(entry)] : fromFiles(file ? [file] : []);
      });
      dropped(new Intake(items));
    };
    window.addEventListener(type, listener, { capture: true, signal: stop.signal });
  }
  return () => stop.abort();
}
