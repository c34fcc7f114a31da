// The Web Worker's script. It starts a second instance of the page's WebAssembly, in which
// app/src/worker does the rest.

import type { ToWorker } from "./shapes";

/** What this needs of wasm-bindgen's script. */
interface Bindings {
  default(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
  Forecaster: {
    start(
      say: (json: string) => void,
      pause: (ms: number) => Promise<void>,
    ): { hear(topic: string, json: string): void };
  };
}

const { port1, port2 } = new MessageChannel();
const paused: (() => void)[] = [];
port1.onmessage = () => paused.shift()?.();

/** With no time to wait, it only lets the messages that have come be heard: a timer takes 4 ms. */
function pause(ms: number): Promise<void> {
  if (ms > 0) return new Promise((resolve) => setTimeout(resolve, ms));
  return new Promise((resolve) => {
    paused.push(resolve);
    port2.postMessage(null);
  });
}

async function start(module: WebAssembly.Module, script: string): Promise<(message: ToWorker) => void> {
  const bindings: Bindings = await import(script);
  await bindings.default({ module_or_path: module });
  const forecaster = bindings.Forecaster.start((json) => postMessage(json), pause);
  return ({ topic, json }) => forecaster.hear(topic, json);
}

// Only an error that is thrown reaches the page, which then does without the worker.
onunhandledrejection = (event: PromiseRejectionEvent): void => {
  event.preventDefault();
  throw event.reason;
};

onmessage = ({ data }: MessageEvent<{ module: WebAssembly.Module; script: string }>): void => {
  const started = start(data.module, data.script);
  onmessage = ({ data }: MessageEvent<ToWorker>): void => void started.then((hear) => hear(data));
};
