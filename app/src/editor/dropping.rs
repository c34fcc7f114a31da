//! What a drop of files does to the draft. It never loses anything that was there.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use send_wrapper::SendWrapper;
use slotwise_spec::yaml::quoted;
use wasm_bindgen::prelude::*;

use super::content::Content;
use super::draft::Draft;
use super::files::{Desk, Shown};
use super::intake::{Intake, Taken, watch_drops};
use super::later::{self, NOT_FETCHED};
use crate::parts::{Notice, Prose, Tone};
use crate::words;

#[derive(Clone, Copy)]
pub struct Dropper {
    desk: Desk,
    /// Files are being dragged over the page.
    pub hovers: RwSignal<bool>,
    is_busy: RwSignal<bool>,
    news: RwSignal<Option<(Tone, String)>>,
}

impl Dropper {
    pub fn new(desk: Desk) -> Self {
        let (hovers, is_busy) = (RwSignal::new(false), RwSignal::new(false));
        let dropper = Self { desk, hovers, is_busy, news: RwSignal::new(None) };
        Effect::new(move || {
            let on_hover = Closure::<dyn Fn(bool)>::new(move |is| hovers.set(is));
            let on_drop = Closure::<dyn Fn(Intake)>::new(move |intake| dropper.receive(intake));
            let stop =
                SendWrapper::new(watch_drops(&on_hover.into_js_value(), &on_drop.into_js_value()));
            on_cleanup(move || drop(stop.call0(&JsValue::NULL)));
        });
        dropper
    }

    pub fn pick(self, input: &web_sys::HtmlInputElement) {
        self.receive(Intake::picked(input));
    }

    fn receive(self, intake: Intake) {
        if self.is_busy.get_untracked() {
            let why = "Those files were not added, as the ones before are still on their way.";
            return self.news.set(Some((Tone::Warn, why.to_owned())));
        }
        self.is_busy.set(true);
        self.news.set(None);
        spawn_local(async move {
            match later::parts().await {
                _ if self.is_busy.is_disposed() => {}
                Some(parts) => (parts.take_files)(self, intake),
                None => {
                    self.is_busy.set(false);
                    self.news.set(Some((Tone::Bad, format!("Nothing was added. {NOT_FETCHED}"))));
                }
            }
        });
    }

    pub fn take(self, intake: Intake) {
        let present = self.desk.job.content.get_untracked();
        spawn_local(async move {
            let taken = intake.take(present).await;
            let page_left = self.is_busy.try_set(false).is_some();
            match taken {
                _ if page_left => {}
                Ok(taken) => self.settle(taken),
                Err(why) => self
                    .news
                    .set(Some((Tone::Bad, format!("Nothing was added. {}", words::sentence(why))))),
            }
        });
    }

    fn settle(self, taken: Taken) {
        let (kept, old) = (self.desk.job.kept, self.desk.job.kept.draft.get_untracked());
        let (content, overwritten) = merged(&old.content, &taken);
        let is_new = taken.job.is_some() || !overwritten.is_empty();
        let is_empty = !is_new && taken.texts.is_empty() && taken.stored.is_empty();
        let tone = if is_empty || !taken.left_out.is_empty() { Tone::Warn } else { Tone::Good };
        self.news.set(Some((tone, report(&taken, &overwritten, !old.is_untouched))));
        if is_new {
            let origin = old.origin.clone().filter(|_| taken.job.is_none());
            kept.replace(Draft { origin, ..old.followed_by(content) });
        } else if !is_empty {
            kept.edit(|own| *own = content);
            let first = taken.texts.into_keys().next();
            self.desk.chosen.set(first.map_or(Shown::Stored, Shown::File));
        }
    }
}

/// Also returns the paths at which `old` had something else.
fn merged(old: &Content, taken: &Taken) -> (Content, Vec<String>) {
    let mut content = match taken.job.clone() {
        Some((text, folder)) => Content { text, folder, ..Content::default() },
        None => old.clone(),
    };
    let is_other = |path: &&String| {
        content.has(path)
            && content.files.get(*path).is_none_or(|text| taken.texts.get(*path) != Some(text))
    };
    let overwritten: Vec<_> =
        taken.texts.keys().chain(taken.stored.keys()).filter(is_other).cloned().collect();
    overwritten.iter().for_each(|path| content.remove(path));
    Arc::make_mut(&mut content.files).extend(taken.texts.clone());
    Arc::make_mut(&mut content.stored).extend(taken.stored.clone());
    (content, overwritten)
}

fn report(taken: &Taken, overwritten: &[String], keeps_old: bool) -> String {
    let some = |paths: &[String]| match paths {
        [] => None,
        [only] => Some(quoted(only)),
        [first, rest @ ..] => Some(format!("{} and {} more", quoted(first), rest.len())),
    };
    let files = words::count(taken.texts.len() + taken.stored.len(), "file");
    let is_new = taken.job.is_some() || !overwritten.is_empty();
    let sentences = [
        Some(match taken.job {
            Some(_) => format!("Opened the job, with {files}."),
            None => format!("Added {files}."),
        }),
        some(overwritten).map(|paths| format!("That replaced {paths}.")),
        (is_new && keeps_old).then(|| "What you had before is under Drafts.".to_owned()),
        (taken.ignored > 0).then(|| format!("Left out {} that git ignores.", words::count(taken.ignored, "item"))),
        some(&taken.left_out).map(|paths| {
            format!("Left out {paths}: a workflow takes only text files, and large ones only if a `localpath` names them.")
        }),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[component]
pub fn DropNotice(dropper: Dropper) -> impl IntoView {
    let dismiss = Callback::new(move |()| dropper.news.set(None));
    let news = move |(tone, text)| view! { <Notice tone action=("Dismiss", dismiss)><Prose text /></Notice> };
    view! {
        <Show when=move || dropper.is_busy.get()>
            <Notice tone=Tone::Active>"Reading the files, and sending the large ones to the server…"</Notice>
        </Show>
        {move || dropper.news.get().map(news)}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_with_other_contents_counts_as_overwritten() {
        let files = |b: &str| {
            [("a", "same"), ("b", b)].map(|(path, text)| (path.to_owned(), text.to_owned())).into()
        };
        let old = Content { files: Arc::new(files("old")), ..Content::default() };
        let (content, overwritten) =
            merged(&old, &Taken { texts: files("new"), ..Taken::default() });
        assert_eq!((&*content.files, overwritten), (&files("new"), vec!["b".to_owned()]));
    }
}
