//! The editor's Web Worker, which makes forecasts and suggestions on its own copy of the pool so
//! that typing never waits for them. It has no page, and uses nothing of Leptos.

pub mod messages;
mod other_pools;
mod round;

use std::cell::RefCell;
use std::rc::Rc;

use js_sys::{Date, Function, Promise};
use slotwise_api::from_json;
use slotwise_units::Timestamp;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

use crate::pool::{self, Pool};
use messages::{Answer, Outlook, Question};
use other_pools::OtherPools;

/// A pool may change all the time. After a round the worker rests this many times as long before
/// it follows such a change, so that an open editor does not keep a core busy.
const REST_FACTOR: f64 = 3.0;
const LONGEST_REST_MS: f64 = 5000.0;

#[cfg_attr(feature = "editor", wasm_bindgen)]
pub struct Forecaster(Rc<Worker>);

struct Worker {
    say: Function,
    pause: Function,
    /// Never borrowed across a pause.
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    pool: Option<Pool>,
    others: OtherPools,
    question: Option<Rc<Question>>,
    now: Timestamp,
    /// The last one and its demand, until the pool or the time moves on.
    outlook: Option<(u32, Rc<Outlook>)>,
    /// The demand for which a search last ran to its end, and how many suggestions it found.
    searched: Option<(u32, usize)>,
    rested_at_ms: f64,
    is_resting: bool,
    /// Whether the pool or the time has moved on since the last round began.
    is_behind: bool,
    /// Whether a round is to begin at once, and one that is under way to end.
    is_due: bool,
    is_working: bool,
}

#[cfg_attr(feature = "editor", wasm_bindgen)]
impl Forecaster {
    /// `say` takes an answer's JSON. `pause` takes milliseconds and gives a promise; messages are
    /// heard meanwhile.
    pub fn start(say: Function, pause: Function) -> Self {
        #[cfg(any(feature = "csr", feature = "hydrate"))]
        console_error_panic_hook::set_once();
        Self(Rc::new(Worker { say, pause, state: RefCell::default() }))
    }

    /// The page makes all but the pool's events, and is the one to complain of those.
    pub fn hear(&self, topic: &str, json: &str) {
        let _ = self.0.take(topic, json);
    }
}

impl Worker {
    fn take(self: &Rc<Self>, topic: &str, json: &str) -> serde_json::Result<()> {
        let mut state = self.state.borrow_mut();
        match topic {
            messages::QUESTION => {
                let question: Question = from_json(json)?;
                state.now = question.now;
                state.question = Some(Rc::new(question));
                self.wake(&mut state);
            }
            messages::POOL => {
                let State { pool, now, .. } = &mut *state;
                pool::take(pool, from_json(json)?, |time| *now = time);
                self.wake_when_rested(&mut state);
            }
            messages::TIME => {
                state.now = from_json(json)?;
                self.wake_when_rested(&mut state);
            }
            _ => {}
        }
        Ok(())
    }

    /// For a change of the pool or the time, which does not cut a round short.
    fn wake_when_rested(self: &Rc<Self>, state: &mut State) {
        (state.outlook, state.is_behind) = (None, true);
        if state.is_working || std::mem::replace(&mut state.is_resting, true) {
            return;
        }
        let (worker, rest) = (self.clone(), state.rested_at_ms - Date::now());
        spawn_local(async move {
            worker.pause(rest.min(LONGEST_REST_MS)).await;
            let mut state = worker.state.borrow_mut();
            state.is_resting = false;
            if state.is_behind && !state.is_working {
                worker.wake(&mut state);
            }
        });
    }

    fn wake(self: &Rc<Self>, state: &mut State) {
        state.is_due = true;
        if !std::mem::replace(&mut state.is_working, true) {
            spawn_local(self.clone().work());
        }
    }

    async fn work(self: Rc<Self>) {
        while self.state.borrow().is_due {
            // Of the questions that have come meanwhile, only the newest is answered.
            self.pause(0.0).await;
            let began = Date::now();
            round::answer(&self).await;
            let ended = Date::now();
            self.state.borrow_mut().rested_at_ms = ended + (ended - began) * REST_FACTOR;
        }
        let mut state = self.state.borrow_mut();
        state.is_working = false;
        if state.is_behind {
            self.wake_when_rested(&mut state);
        }
    }

    async fn pause(&self, ms: f64) {
        if let Ok(promise) = self.pause.call1(&JsValue::NULL, &ms.into()) {
            let _ = JsFuture::from(Promise::from(promise)).await;
        }
    }

    fn say(&self, answer: &Answer) {
        let json = serde_json::to_string(answer).unwrap_or_default();
        let _ = self.say.call1(&JsValue::NULL, &json.into());
    }
}
