// The benchmark's stopwatch, which runs in the page.

/**
 * Milliseconds from a key's own timestamp to each thing that follows it.
 * @typedef {{ laidOut: number, painted: number, starts: number, first: number, all: number }} Timing
 */

/**
 * Times every key. All that a key brings about on this thread is done in the task that changes the
 * text, so `laidOut` is taken in whatever runs next: a task of its own, or the frame. `painted` is
 * taken in the first task after that frame.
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
    const timing = { laidOut: NaN, painted: NaN, starts: NaN, first: NaN, all: NaN };
    const isLaidOut = () => (timing.laidOut ||= text() === before ? NaN : since()) > 0;
    answers.disconnect();
    soon(isLaidOut);
    const inFrame = () => (isLaidOut() ? soon(afterFrame) : requestAnimationFrame(inFrame));
    requestAnimationFrame(inFrame);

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
  addEventListener("keydown", onKey, { capture: true, signal: probe.stop.signal });
  probe.stop.signal.onabort = () => [answers, longTasks].forEach((observer) => observer.disconnect());
  return probe;
}
