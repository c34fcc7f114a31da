//! The page's end of the Web Worker: asks it about the job, and keeps its latest answers.

use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use slotwise_api::from_json;
use wasm_bindgen::prelude::*;

use super::codemirror::to_json;
use crate::browser;
use crate::clock::Clock;
use crate::worker::messages::{self, Answer, Found, Outlook, Question};

const TELL_THE_TIME: Duration = Duration::from_secs(10);

#[wasm_bindgen(raw_module = "./editor.js")]
extern "C" {
    type WorkerLink;

    #[wasm_bindgen(constructor, catch)]
    fn new(
        module: JsValue,
        heard: &Closure<dyn Fn(String)>,
        failed: &Closure<dyn Fn()>,
    ) -> Result<WorkerLink, JsValue>;

    #[wasm_bindgen(method)]
    fn send(this: &WorkerLink, topic: &str, json: &str);

    #[wasm_bindgen(method)]
    fn close(this: &WorkerLink);
}

struct Running {
    link: WorkerLink,
    _heard: Closure<dyn Fn(String)>,
    _failed: Closure<dyn Fn()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.link.close();
    }
}

#[derive(Clone, Copy)]
pub struct Forecasts {
    worker: StoredValue<Option<Running>, LocalStorage>,
    /// With the number of the demand that it is for.
    pub outlook: ReadSignal<Option<(u32, Arc<Outlook>)>>,
    pub found: ReadSignal<Found>,
    /// Whether the worker could not be started, or has stopped.
    pub has_failed: ReadSignal<bool>,
}

impl Forecasts {
    /// For the browser only. The worker ends with the calling component.
    pub fn start() -> Self {
        let (outlook, set_outlook) = signal(None);
        let (found, set_found) = signal(Found::default());
        let (has_failed, set_failed) = signal(false);
        let heard = Closure::new(move |json: String| match from_json(&json) {
            Ok(Answer::Outlook { demand, outlook }) => {
                set_outlook.set(Some((demand, Arc::from(outlook))));
            }
            Ok(Answer::Suggestions(found)) => set_found.set(found),
            Err(_) => set_failed.set(true),
        });
        let failed = Closure::new(move || set_failed.set(true));
        let link = WorkerLink::new(wasm_bindgen::module(), &heard, &failed).ok();
        set_failed.set(link.is_none());
        let running = |link| Running { link, _heard: heard, _failed: failed };
        let forecasts =
            Self { worker: StoredValue::new_local(link.map(running)), outlook, found, has_failed };

        let clock = expect_context::<Clock>();
        browser::every(TELL_THE_TIME, move || {
            forecasts.send(messages::TIME, &to_json(&clock.now()))
        });
        forecasts
    }

    pub fn pass_on(self, pool_event: &str) {
        self.send(messages::POOL, pool_event);
    }

    pub fn ask(self, question: Question) {
        self.send(messages::QUESTION, &to_json(&question));
    }

    fn send(self, topic: &str, json: &str) {
        self.worker.with_value(|worker| worker.iter().for_each(|it| it.link.send(topic, json)));
    }
}
