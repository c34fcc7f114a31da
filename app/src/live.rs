//! Follows a stream of server-sent events, through errors and lost connections.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use slotwise_api::from_json;
use wasm_bindgen::prelude::*;
use web_sys::{EventSource, MessageEvent};

use crate::{api, browser};

const TICK: Duration = Duration::from_secs(2);
/// A page is not shown the server's keep-alives, so a dead connection looks like a quiet one. After
/// this long it is replaced, and a new stream always begins with an event.
const QUIET_TICKS: u32 = 30;
const ANSWER_TICKS: u32 = 5;

/// What to do after an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Something was missed. A new stream begins with the whole state.
    StartOver,
    Finished,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Closed until the next tick.
    Resting,
    Finished,
}

/// Hands each event at `path` to `on_event` for as long as the calling component lives. The
/// signal says whether the connection is lost, in which case what was last heard may be stale.
pub fn follow<E: DeserializeOwned + 'static>(
    path: impl Fn() -> String + 'static,
    on_event: impl Fn(E) -> Flow + Copy + 'static,
) -> Memo<bool> {
    follow_text(path, move |text| from_json(text).ok().map(on_event))
}

/// As [`follow`], for a caller that reads each event itself and gives `None` if it cannot.
pub fn follow_text(
    path: impl Fn() -> String + 'static,
    on_text: impl Fn(&str) -> Option<Flow> + Copy + 'static,
) -> Memo<bool> {
    let lost = RwSignal::new(false);
    // Setting it, even to what it is, closes the stream that there is.
    let phase = RwSignal::new(Phase::Open);
    let silent_ticks = StoredValue::new(0_u32);
    // "Offline" is only a hint, as a server on this machine still answers: so try it and see.
    browser::on_window(ev::offline, move |_| phase.notify());
    browser::every(TICK, move || {
        let silence = silent_ticks.get_value() + 1;
        silent_ticks.set_value(silence);
        match phase.get_untracked() {
            Phase::Resting => phase.set(Phase::Open),
            Phase::Open if silence.is_multiple_of(QUIET_TICKS) => phase.notify(),
            Phase::Open if silence == QUIET_TICKS + ANSWER_TICKS => lost.set(true),
            Phase::Open | Phase::Finished => {}
        }
    });

    let heard = move |text: Option<String>| {
        // A page that has just been left may still get a last event.
        if lost.is_disposed() {
            return;
        }
        let flow = text.and_then(|text| on_text(&text));
        lost.set(flow.is_none());
        silent_ticks.set_value(0);
        match flow.unwrap_or(Flow::StartOver) {
            Flow::Continue => {}
            Flow::StartOver => phase.set(Phase::Resting),
            Flow::Finished => phase.set(Phase::Finished),
        }
    };

    // Browsers allow six connections to a host, so a hidden tab gives its own up.
    let visible = browser::visible();
    Effect::new(move |previous: Option<Option<Stream>>| {
        drop(previous);
        (phase.get() == Phase::Open && visible()).then(|| Stream::open(&path(), heard))?
    });
    Memo::new(move |_| lost.get())
}

/// For what has no stream: asks at once, and again each `period`. Gives the last answer,
/// whether the last try failed, and a way to ask early.
pub fn poll<T, F>(
    period: Duration,
    first: T,
    ask: impl Fn() -> F + Send + Sync + 'static,
) -> (Memo<T>, ReadSignal<bool>, Callback<()>)
where
    T: Clone + PartialEq + Send + Sync + 'static,
    F: Future<Output = slotwise_api::Result<T>> + 'static,
{
    let (last, set_last) = signal(first);
    let (lost, set_lost) = signal(false);
    // Taken while a request is under way, so that a slow server is not asked twice at once.
    let idle = StoredValue::new(Some(ask));
    let refresh = move || {
        let Some(ask) = idle.try_update_value(Option::take).flatten() else { return };
        let answer = ask();
        spawn_local(async move {
            let answer = answer.await;
            idle.try_set_value(Some(ask));
            set_lost.try_set(answer.is_err());
            if let Ok(answer) = answer {
                set_last.try_set(answer);
            }
        });
    };
    Effect::new(refresh);
    browser::every(period, refresh);
    (Memo::new(move |_| last.get()), lost, Callback::new(move |()| refresh()))
}

/// Closes when it is dropped.
struct Stream {
    source: EventSource,
    _on_message: Closure<dyn Fn(MessageEvent)>,
    _on_error: Closure<dyn Fn()>,
}

impl Stream {
    /// `heard` gets `None` for a failure.
    fn open(path: &str, heard: impl Fn(Option<String>) + Copy + 'static) -> Option<Self> {
        let source = EventSource::new(path).ok()?;
        let on_message = Closure::<dyn Fn(_)>::new(move |event: MessageEvent| {
            heard(event.data().as_string());
        });
        let failed = source.clone();
        let on_error = Closure::<dyn Fn()>::new(move || {
            // The server refused, and a stream is not told why. If the session has ended, this
            // call finds out and leads to the sign-in page.
            if failed.ready_state() == EventSource::CLOSED {
                spawn_local(async { drop(api::client().me().await) });
            }
            heard(None);
        });
        source.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        source.set_onerror(Some(on_error.as_ref().unchecked_ref()));
        Some(Self { source, _on_message: on_message, _on_error: on_error })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.source.close();
    }
}
