//! The browser's facilities, tied to the life of the component that uses them.

use std::time::Duration;

use leptos::ev::{self, EventDescriptor};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;

/// Names the page in the browser's tab.
pub fn title(name: impl Fn() -> String + 'static) {
    Effect::new(move || document().set_title(&format!("{} · Slotwise", name())));
}

/// False on the server and during hydration, when both must render the same.
pub fn hydrated() -> ReadSignal<bool> {
    let (hydrated, set_hydrated) = signal(false);
    Effect::new(move || set_hydrated.set(true));
    hydrated
}

pub fn on_window<E>(event: E, handler: impl Fn(E::EventType) + 'static)
where
    E: EventDescriptor + 'static,
    E::EventType: JsCast,
{
    let listener = window_event_listener(event, handler);
    on_cleanup(move || listener.remove());
}

/// Shows `look` the target of each click before any handler gets it, for as long as the page lives.
pub fn before_clicks(look: fn(web_sys::EventTarget)) {
    let listener =
        Closure::<dyn Fn(_)>::new(move |event: web_sys::Event| _ = event.target().map(look));
    let listener = listener.into_js_value();
    let _ =
        window().add_event_listener_with_callback_and_bool("click", listener.unchecked_ref(), true);
}

/// Whether the tab can be seen. Read it in an effect.
pub fn visible() -> impl Fn() -> bool + Copy {
    let changed = Trigger::new();
    on_window(ev::visibilitychange, move |_| changed.notify());
    move || {
        changed.track();
        !document().hidden()
    }
}

/// Calls `tick` once a `period`, while the tab can be seen.
pub fn every(period: Duration, tick: impl Fn() + Copy + 'static) {
    let visible = visible();
    Effect::new(move || {
        if visible()
            && let Ok(timer) = set_interval_with_handle(tick, period)
        {
            on_cleanup(move || timer.clear());
        }
    });
}

/// Calls `act` soon, unless the effect that asks for it runs again first.
pub fn after_a_pause(act: impl FnOnce() + 'static) {
    after(Duration::from_millis(350), Box::new(act));
}

/// Likewise, but as soon as the browser has shown the key or the click that it is dealing with.
pub fn once_shown(act: impl FnOnce() + 'static) {
    after(Duration::ZERO, Box::new(act));
}

fn after(wait: Duration, act: Box<dyn FnOnce()>) {
    if let Ok(timer) = set_timeout_with_handle(act, wait) {
        on_cleanup(move || timer.clear());
    }
}

/// Whether `holds` has been true for longer than a pause. What is so only for a moment would
/// flicker if it were shown, and have the browser paint it twice at every key.
pub fn lasts(holds: Memo<bool>) -> Memo<bool> {
    let (lasts, set_lasts) = signal(false);
    Effect::new(move || match holds.get() {
        true => after_a_pause(move || set_lasts.set(true)),
        false => set_lasts.set(false),
    });
    Memo::new(move |_| lasts.get())
}

/// A browser may be set to refuse storage, or have none left. Pages work on without it.
#[derive(Clone, Copy)]
pub enum Storage {
    /// Survives a reload of this tab, and no other tab sees it.
    Tab,
    Lasting,
}

impl Storage {
    fn open(self) -> Option<web_sys::Storage> {
        match self {
            Self::Tab => window().session_storage().ok()?,
            Self::Lasting => window().local_storage().ok()?,
        }
    }

    pub fn get(self, key: &str) -> Option<String> {
        self.open()?.get_item(key).ok()?
    }

    pub fn keys(self) -> Vec<String> {
        let Some(storage) = self.open() else { return Vec::new() };
        (0..storage.length().unwrap_or(0)).filter_map(|at| storage.key(at).ok()?).collect()
    }

    /// Returns whether it was stored.
    pub fn set(self, key: &str, value: &str) -> bool {
        self.open().is_some_and(|storage| storage.set_item(key, value).is_ok())
    }

    pub fn remove(self, key: &str) {
        if let Some(storage) = self.open() {
            let _ = storage.remove_item(key);
        }
    }
}

/// Has no `?` where the query is empty.
pub fn address(path: &str, query: &impl serde::Serialize) -> String {
    match serde_urlencoded::to_string(query) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}
