//! What the job costs, and what each task gets, when it starts and what it costs.

use leptos::prelude::*;
use slotwise_plan::{Cost, Preview, TaskPreview};

use super::budget::{CENT, Spending, budget_bar, to_a_cent};
use super::job::Job;
use super::start::Start;
use crate::parts::ShowMore;
use crate::words;

const TASKS_SHOWN: usize = 8;

/// A task's line of the table, in words.
#[derive(Clone, PartialEq, Eq)]
struct Row {
    name: String,
    replicas: u32,
    gets: String,
    details: String,
    start: Start,
    why: Option<String>,
    rate: String,
}

#[component]
pub fn CostCard(job: Job) -> impl IntoView {
    let shown = RwSignal::new(TASKS_SHOWN);
    let count = Memo::new(move |_| job.outlook.get().map_or(0, |it| it.preview.tasks.len()));
    let rows = Memo::new(move |_| {
        let (outlook, steady) = job.outlook.get().zip(job.steady.get())?;
        let Preview { tasks, cost, .. } = &outlook.preview;
        let tasks = tasks.iter().zip(&steady.outlook.preview.tasks).take(shown.get());
        let rows = tasks.map(|(task, steady)| Row::of(task, Start::of(steady), &cost.currency));
        Some(rows.collect::<Vec<_>>())
    });
    let listed = Memo::new(move |_| rows.read().as_ref().map_or(0, Vec::len));
    let at_place =
        move |place: usize| row(Memo::new(move |_| rows.read().as_ref()?.get(place).cloned()));
    let total =
        Memo::new(move |_| job.outlook.get().map(|it| total(&it.preview.cost)).unwrap_or_default());
    let spending = Memo::new(move |_| Spending::of(&job.outlook.get()?.preview.cost));
    view! {
        <section class="card padded stack fades">
            <h2 class="card-title">"Cost"</h2>
            <p class="cost">
                <strong>{move || total.get().0}</strong>
                " "
                <span class="muted">{move || total.get().1}</span>
            </p>
            {move || spending.get().map(budget_bar)}
            <div class="scrolls" tabindex="0" role="group" aria-label="Tasks">
                <table class="table tight tasks">
                    <thead>
                        <tr>
                            <th>"Task"</th>
                            <th>"Each replica gets"</th>
                            <th>"Starts"</th>
                            <th class="figure">"Per hour"</th>
                        </tr>
                    </thead>
                    <tbody>{move || (0..listed.get()).map(at_place).collect_view()}</tbody>
                </table>
            </div>
            <ShowMore shown total=count.into() step=TASKS_SHOWN />
        </section>
    }
}

/// The figure that says the most, and the rest.
fn total(cost: &Cost) -> (String, String) {
    let money = |amount| words::money(amount, &cost.currency);
    let Some(per_hour) = cost.per_hour.map(money) else {
        return ("Unknown".to_owned(), "no rates apply to this job".to_owned());
    };
    let at_most = cost.at_most.map_or("no time limit".to_owned(), |amount| {
        format!("at most {} by its time limits", money(amount))
    });
    match cost.expected.zip(cost.expected_basis.as_ref()) {
        Some((all, basis)) => {
            let about = if all < CENT { "" } else { "about " };
            let all = to_a_cent(all, &cost.currency);
            (format!("{about}{all}"), format!("{basis} · {per_hour} an hour · {at_most}"))
        }
        None => (per_hour, format!("an hour · {at_most}")),
    }
}

impl Row {
    fn of(task: &TaskPreview, start: Start, currency: &str) -> Self {
        let gets = task.resources;
        let platform = task.platform.as_ref().map(|platform| format!(" on {platform}"));
        Self {
            name: task.name.clone(),
            replicas: task.replicas,
            gets: words::resources(gets.gpus, gets.cpu, gets.memory),
            details: format!("{} storage{}", gets.storage, platform.unwrap_or_default()),
            start,
            why: task.reasons.first().map(|reason| format!("{} {}", task.name, reason.message)),
            rate: task.cost_per_hour.map_or("–".to_owned(), |cost| words::money(cost, currency)),
        }
    }
}

/// Each text follows the row by itself, so that a key rewrites only those that it changes.
fn row(row: Memo<Option<Row>>) -> impl IntoView {
    let text = move |part: fn(&Row) -> Option<String>| {
        let part = Memo::new(move |_| row.read().as_ref().and_then(part));
        move || part.get()
    };
    view! {
        <tr>
            <th scope="row">
                {text(|it| Some(it.name.clone()))}
                <span class="muted">{text(|it| (it.replicas > 1).then(|| format!(" ×{}", it.replicas)))}</span>
            </th>
            <td>{text(|it| Some(it.gets.clone()))} <p class="fine">{text(|it| Some(it.details.clone()))}</p></td>
            <td class="starts" data-tone=text(|it| Some(it.start.tone().name().to_owned())) title=text(|it| it.why.clone())>
                {text(|it| Some(it.start.label()))}
            </td>
            <td class="figure">{text(|it| Some(it.rate.clone()))}</td>
        </tr>
    }
}
