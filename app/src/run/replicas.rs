//! The table of a run's tasks: a row for each attempt of each replica.

use leptos::prelude::*;
use slotwise_api::{RunView, Status, paths};
use slotwise_units::GpuUuid;

use super::Watched;
use super::choice::{Choice, replica_name};
use crate::parts::{
    Elapsed, Glyph, Icon, Picker, Prose, ShowMore, Simulated, StatusBadge, status_name,
};
use crate::words;

/// How many replicas are listed at first, and added on each request for more.
const STEP: usize = 50;
/// More than this many get a filter.
const FEW: usize = 6;

/// The replicas that the table's filter leaves. The logs below keep to the same ones.
#[derive(Clone, Copy)]
pub struct Listing {
    text: RwSignal<String>,
    status: RwSignal<Option<Status>>,
    shown: RwSignal<usize>,
    /// Positions in the run's list.
    pub matching: Memo<Vec<usize>>,
}

impl Listing {
    pub fn of(run: ReadSignal<RunView>) -> Self {
        let (text, status) = (RwSignal::new(String::new()), RwSignal::new(None));
        let matching = Memo::new(move |_| {
            let (run, text, status) = (run.read(), text.read().trim().to_lowercase(), status.get());
            let suits = |&position: &usize| {
                let replica = &run.tasks[position];
                let mut nodes = replica.attempts.iter().map(|it| it.node.as_str());
                status.is_none_or(|status| replica.status == status)
                    && (text.is_empty()
                        || replica_name(&run, position).to_lowercase().contains(&text)
                        || nodes.any(|node| node.eq_ignore_ascii_case(&text)))
            };
            (0..run.tasks.len()).filter(suits).collect()
        });
        Self { text, status, shown: RwSignal::new(STEP), matching }
    }

    /// Every attempt of the replicas in view, or the replica itself while it has none.
    pub fn choices(self, run: &RunView) -> Vec<Choice> {
        let mut choices = Vec::new();
        for &position in self.matching.read().iter().take(self.shown.get()) {
            let attempts = &run.tasks[position].attempts;
            choices.extend(attempts.iter().map(|it| Choice::at(run, position, it.id)));
            choices.extend(attempts.is_empty().then_some(Choice::latest(position)));
        }
        choices
    }
}

#[component]
pub fn Replicas(watched: Watched, listing: Listing) -> impl IntoView {
    let run = watched.run;
    let rows = move || {
        let run = run.read();
        listing.choices(&run).into_iter().map(|choice| row(&run, choice, watched)).collect_view()
    };
    let total = Signal::derive(move || listing.matching.read().len());
    view! {
        {(run.read_untracked().tasks.len() > FEW).then(|| view! { <Filter run listing /> })}
        <div class="scrolls replicas">
            <table class="table">
                <thead>
                    <tr>
                        <th>"Task"</th>
                        <th>"Status"</th>
                        <th>"Node"</th>
                        <th class="wide-only">"Resources"</th>
                        <th class="wide-only figure">"Duration"</th>
                        <th class="wide-only figure">"Output"</th>
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
            <Show when=move || total.get() == 0><p class="more muted">"No task matches."</p></Show>
            <ShowMore shown=listing.shown total step=STEP />
        </div>
    }
    .into_any()
}

#[component]
fn Filter(run: ReadSignal<RunView>, listing: Listing) -> impl IntoView {
    let Listing { text, status, .. } = listing;
    let mut options = vec![(None, "Any".to_owned())];
    options.extend(Status::ALL.map(|it| (Some(it), status_name(it).to_owned())));
    let tally = move || {
        let run = run.read();
        let counted = Status::ALL.into_iter().filter_map(|status| {
            let count = run.tasks.iter().filter(|replica| replica.status == status).count();
            (count > 0).then(|| format!("{count} {}", status_name(status).to_lowercase()))
        });
        counted.collect::<Vec<_>>().join(" · ")
    };
    view! {
        <div class="card-head tools">
            <input
                class="field"
                type="search"
                aria-label="Filter the tasks by name or node"
                placeholder="Task or node"
                on:input=move |event| text.set(event_target_value(&event))
            />
            <Picker
                label="Status"
                options
                chosen=Signal::derive(move || Some(status.get()))
                on_pick=Callback::new(move |picked| status.set(picked))
            />
            <span class="fine push tally">{tally}</span>
        </div>
    }
}

fn row(run: &RunView, choice: Choice, watched: Watched) -> impl IntoView + use<> {
    let (replica, attempt, name) =
        (&run.tasks[choice.position], choice.attempt(run), choice.name(run));
    // The replica has more to say where it has no attempt, waits for its next, or was reused.
    let own = (choice.earlier.is_none()).then_some(replica).filter(|replica| {
        attempt.is_none_or(|it| it.status != replica.status || it.reason.is_none())
    });
    let status = own.map(|it| it.status).or(attempt.map(|it| it.status)).unwrap_or(replica.status);
    let reasons = [attempt.and_then(|it| it.reason.clone()), own.and_then(|it| it.reason.clone())];
    let reasons = reasons.into_iter().flatten().filter(|text| text != "canceled");
    let reasons = reasons.map(|text| view! { <p class="fine why"><Prose text /></p> });
    let node = attempt.map(|attempt| {
        let href = crate::node::url(&attempt.node);
        view! {
            <span class="row">
                <a href=href>{attempt.node.to_string()}</a>
                {attempt.simulated.then(Simulated)}
                {gpus(&attempt.gpus)}
            </span>
        }
    });
    let (start, end) =
        attempt.map_or((None, None), |attempt| (attempt.started_at, attempt.ended_at));
    let resources = words::resources(replica.gpu_millis, replica.cpu_millis, replica.memory_bytes);
    let output = attempt.filter(|attempt| !attempt.output_bytes.is_zero()).map(|attempt| {
        let label = format!("Download the output of {name}: ");
        view! {
            <a class="button small" href=paths::output(attempt.id) download="">
                <Icon glyph=Glyph::Download />
                <span class="unseen">{label}</span>
                {attempt.output_bytes.to_string()}
            </a>
        }
    });
    let is_alone = run.tasks.len() == 1 && replica.attempts.len() <= 1;
    view! {
        <tr class:chosen=move || !is_alone && watched.chosen.get() == choice>
            <th scope="row">
                <button class="link" title="Show it below" on:click=move |_| watched.show(choice)>
                    {name}
                </button>
            </th>
            <td><StatusBadge status /> {reasons.collect_view()}</td>
            <td>{node}</td>
            <td class="wide-only">{resources}</td>
            <td class="wide-only figure"><Elapsed start end /></td>
            <td class="wide-only figure">{output}</td>
        </tr>
    }
}

fn gpus(uuids: &[GpuUuid]) -> Option<impl IntoView + use<>> {
    let item = |uuid: &GpuUuid| view! { <li><code>{uuid.to_string()}</code></li> };
    (!uuids.is_empty()).then(|| {
        view! {
            <details class="fine">
                <summary>{words::count(uuids.len(), "GPU")}</summary>
                <ul>{uuids.iter().map(item).collect_view()}</ul>
            </details>
        }
    })
}
