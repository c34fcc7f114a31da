// The benchmark's stopwatch, which runs in the page.

/**
 * Milliseconds from a key's own timestamp to each thing that follows it.
 * @typedef {{ laidOut: number, frame: number, painted: number, starts: number, first: number, all: number }} Timing
 */

/**
 * Times every key. All that a key brings about on this thread is done in the listeners of the event
 * that changes the text, and in their microtasks, so `laidOut` is taken in that event's last listener.
 * A task would be too late: after a key, Chromium runs none until the next frame, which may be 16 ms
 * off. `frame` is taken in that frame's first callback, and `painted` in the first task after it.
 * @param {string} witness What every key changes.
 */
export function watch(witness) {
  /** @type {Timing[]} */
  const timings = [];
  /** @type {number[]} */
  const blocks = [];
  const outlook = /** @type {HTMLElement} */ (document.querySelector(".outlook"));
  const text = () => document.querySelector(witness)?.textContent;
  const soon = (/** @type {() => void} */ act) => scheduler.postTask(act, { priority: "user-blocking" });
  let onChange = () => {};
  let isLaidOut = () => false;
  const answers = new MutationObserver(() => onChange());
  const longTasks = new PerformanceObserver((list) => blocks.push(...list.getEntries().map((task) => task.duration)));
  longTasks.observe({ type: "longtask" });

  /**
   * @param {KeyboardEvent} event
   * @param {() => void} done
   */
  function time({ timeStamp }, done) {
    const since = () => (document.body.offsetHeight, performance.now() - timeStamp);
    const before = text();
    const timing = { laidOut: NaN, frame: NaN, painted: NaN, starts: NaN, first: NaN, all: NaN };
    isLaidOut = () => (timing.laidOut ||= text() === before ? NaN : since()) > 0;
    answers.disconnect();
    requestAnimationFrame(inFrame);

    function inFrame() {
      if (!isLaidOut()) return void requestAnimationFrame(inFrame);
      timing.frame = since();
      soon(afterFrame);
    }

    function afterFrame() {
      timing.painted = since();
      timings.push(timing);
      onChange = () => {
        const { awaits } = outlook.dataset;
        if (awaits !== "start times") timing.starts ||= since();
        if (!awaits || outlook.querySelector(".sooner .button:enabled")) timing.first ||= since();
        if (!awaits) timing.all ||= since();
      };
      onChange();
      answers.observe(outlook, { attributes: true, childList: true, subtree: true });
      done();
    }
  }

  const probe = { timings, blocks, painted: Promise.resolve(), stop: new AbortController() };
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    probe.painted = new Promise((done) => time(event, done));
  };
  const { signal } = probe.stop;
  addEventListener("keydown", onKey, { capture: true, signal });
  // Microtasks run as a listener returns, and CodeMirror reads what the browser wrote in one.
  addEventListener("input", () => {}, { capture: true, signal });
  for (const type of ["keydown", "keypress", "input"]) addEventListener(type, () => isLaidOut(), { signal });
  signal.onabort = () => [answers, longTasks].forEach((observer) => observer.disconnect());
  return probe;
}
