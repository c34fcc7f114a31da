//! The parts of the editor that wait for a click. A release has them in a file of their own, with
//! all that only they use, and fetches it when one of them is first asked for.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::dropping::Dropper;
use super::file_actions::{self, FileBar, StoredFiles};
use super::files::Desk;
use super::form::FormPanel;
use super::intake::Intake;
use super::job::Job;
use super::parameters::ParameterPanel;
use super::sharing::{self, Withdrawal};
use crate::parts::{Notice, Tone};

pub const NOT_FETCHED: &str = "This part of the editor could not be fetched. If the server has \
                               been upgraded, reload the page: your draft is kept.";

/// Whether a dialog is.
type Open = RwSignal<bool>;

/// Calling one of these in any other way brings it back into the page's first download.
pub struct Parts {
    pub form: fn(Desk) -> AnyView,
    pub parameters: fn(Job) -> AnyView,
    pub file_bar: fn(Desk, String) -> AnyView,
    pub stored_files: fn(Desk) -> AnyView,
    pub add_file: fn(Desk, Open, Callback<bool>) -> AnyView,
    pub share: fn(Job, Open) -> AnyView,
    pub publish: fn(Job, Open) -> AnyView,
    pub withdraw: fn(Withdrawal, Open) -> AnyView,
    pub take_files: fn(Dropper, Intake),
}

const PARTS: Parts = Parts {
    form: |desk| view! { <FormPanel desk /> }.into_any(),
    parameters: |job| view! { <ParameterPanel job /> }.into_any(),
    file_bar: |desk, path| view! { <FileBar desk path /> }.into_any(),
    stored_files: |desk| view! { <StoredFiles desk /> }.into_any(),
    add_file: file_actions::add_file_dialog,
    share: sharing::share_dialog,
    publish: sharing::publish_dialog,
    withdraw: sharing::withdraw_dialog,
    take_files: Dropper::take,
};

#[cfg(feature = "split")]
pub async fn parts() -> Option<&'static Parts> {
    use leptos::wasm_split::{SplitLoaderError, wasm_split};

    #[wasm_split(later, fallible, wasm_split_path = leptos::wasm_split)]
    fn fetch() -> Result<&'static Parts, SplitLoaderError> {
        Ok(&PARTS)
    }
    fetch().await.ok()
}

#[cfg(not(feature = "split"))]
pub async fn parts() -> Option<&'static Parts> {
    Some(&PARTS)
}

pub fn show(part: impl Fn(&Parts) -> AnyView + Send + 'static) -> AnyView {
    show_boxed(Box::new(part))
}

/// A dialog is made when it is first opened, and then kept.
pub fn dialog(open: Open, part: impl Fn(&Parts) -> AnyView + Clone + Send + 'static) -> AnyView {
    let was_opened = Memo::new(move |before| before == Some(&true) || open.get());
    (move || was_opened.get().then(|| show(part.clone()))).into_any()
}

/// Not generic, so that the WebAssembly holds one copy of it.
fn show_boxed(part: Box<dyn Fn(&Parts) -> AnyView + Send>) -> AnyView {
    let outcome = RwSignal::new(None);
    let fetch = Callback::new(move |()| {
        spawn_local(async move { _ = outcome.try_set(Some(parts().await)) });
    });
    untrack(|| fetch.run(()));
    let shown = move || {
        Some(match outcome.get()? {
            Some(parts) => untrack(|| part(parts)),
            None => {
                view! { <Notice tone=Tone::Bad action=("Try again", fetch)>{NOT_FETCHED}</Notice> }
                    .into_any()
            }
        })
    };
    shown.into_any()
}
