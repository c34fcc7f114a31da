//! Sends the draft to the server. The draft stays as it is, whatever the answer.

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use slotwise_api::{Error, Submission, User};
use slotwise_spec::Format;
use slotwise_units::{RunId, TeamName};
use wasm_bindgen::JsCast;

use super::job::Job;
use super::shelf::new_id;
use crate::parts::{Notice, Prose, Tone};
use crate::{api, browser, run, words};

#[derive(Clone)]
struct Failure {
    why: String,
    worth_retrying: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut why = words::sentence(&error);
        if let Error::Refused(problem) = &error {
            for found in &problem.diagnostics {
                why += &format!("\n{}:{} {}", found.line, found.column, found.message);
            }
        }
        Self { why, worth_retrying: error.is_passing() || error.code().is_none() }
    }
}

#[derive(Clone, Copy)]
pub struct Submitter {
    job: Job,
    pub sending: RwSignal<bool>,
    /// Whether the user may submit for the chosen team.
    pub is_allowed: Memo<bool>,
    failure: RwSignal<Option<Failure>>,
    on_accepted: Callback<RunId>,
}

impl Submitter {
    pub fn new(job: Job) -> Self {
        let user = expect_context::<User>();
        let is_allowed = Memo::new(move |_| match &*job.team.read() {
            Some(team) => user.acts_for(team.id),
            None => user.admin || user.submits(),
        });
        let submitter = Self {
            job,
            sending: RwSignal::new(false),
            is_allowed,
            failure: RwSignal::new(None),
            on_accepted: Callback::new(|id| drop(location().assign(&run::url(&id)))),
        };
        browser::on_window(ev::keydown, move |event| {
            let is_asked = event.key() == "Enter" && (event.ctrl_key() || event.meta_key());
            let find = |selector| document().query_selector(selector).ok().flatten();
            if is_asked && !event.repeat() && find("dialog[open]").is_none() {
                event.prevent_default();
                // A form's field gives up what was typed in it as it is left.
                if let Some(field) = find(".field:focus") {
                    let _ = field.unchecked_into::<web_sys::HtmlElement>().blur();
                }
                submitter.submit();
            }
        });
        // Going back may bring the page out of the browser's cache, as it was left.
        browser::on_window(ev::pageshow, move |_| submitter.sending.set(false));
        // A failure is about the text that was sent.
        Effect::new(move || {
            job.content.track();
            submitter.failure.maybe_update(|failure| failure.take().is_some());
        });
        submitter
    }

    pub fn submit(self) {
        if self.sending.get_untracked() || !self.is_allowed.get_untracked() {
            return;
        }
        if self.job.checked.read_untracked().workflow.is_none() {
            let why = "Mend the errors that are listed under the text first.".to_owned();
            return self.failure.set(Some(Failure { why, worth_retrying: false }));
        }
        let submission = untrack(|| self.submission());
        self.sending.set(true);
        self.failure.set(None);
        spawn_local(async move {
            let answer = api::client().submit(&submission).await;
            // The page lingers while the run's is loaded, and must not submit again meanwhile.
            let page_left = self.sending.try_set(answer.is_ok()).is_some();
            match answer {
                _ if page_left => {}
                Ok(accepted) => {
                    // Submitting the same draft again is now meant to start another run.
                    self.job.kept.draft.write().key = None;
                    // The draft is stored in the meantime, which leaving at once would prevent.
                    leptos::task::tick().await;
                    self.on_accepted.try_run(accepted.id);
                }
                Err(error) => self.failure.set(Some(error.into())),
            }
        });
    }

    fn submission(self) -> Submission {
        let job = self.job;
        let (checked, pool, team) = (job.checked.get(), job.pool_name.get(), job.team.get());
        let mut draft = job.kept.draft.write();
        // The same before and after the pool's state has come, or a retry would not be one.
        let allowed = |chosen: &TeamName| team.is_none_or(|team| team.name == *chosen);
        // A workflow has no folder, so only the files that it names go with it.
        let job = match checked.format {
            Format::Workflow => draft.content.checkable(&checked),
            Format::Job => draft.content.submission(),
        };
        Submission {
            pool: Some(pool),
            team: draft.team.clone().filter(allowed),
            priority: draft.priority,
            key: Some(draft.key.get_or_insert_with(|| format!("portal-{}", new_id())).clone()),
            ..job
        }
    }
}

#[component]
pub fn SubmitFailure(submitter: Submitter) -> impl IntoView {
    move || {
        let Failure { why, worth_retrying } = submitter.failure.get()?;
        let action = match worth_retrying {
            true => ("Try again", Callback::new(move |()| submitter.submit())),
            false => ("Dismiss", Callback::new(move |()| submitter.failure.set(None))),
        };
        Some(view! {
            <Notice tone=Tone::Bad action>
                <b>"Not submitted. "</b>
                <Prose text=why />
            </Notice>
        })
    }
}
