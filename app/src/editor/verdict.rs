//! Whether the job would start, and why not.

use leptos::prelude::*;
use slotwise_plan::{Preview, WarningKind};
use slotwise_scheduler::Verdict;

use super::job::Job;
use super::outlook::Steady;
use crate::parts::{Icon, Prose, Tone};
use crate::{browser, words};

const fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Now => Tone::Good,
        Verdict::Later => Tone::Warn,
        Verdict::Never => Tone::Bad,
    }
}

#[component]
pub fn VerdictCard(job: Job) -> impl IntoView {
    let is_slow = browser::lasts(job.lacks_start_times);
    let said = Memo::new(move |_| match job.outlook.get() {
        Some(outlook) => {
            // While a forecast takes its usual moment, the last one's words stay if its reasons do.
            let is_alike = |it: &Steady| waits_alike(&it.outlook.preview, &outlook.preview);
            let steady = job.steady.get().filter(|it| !is_slow.get() && is_alike(it));
            let (outlook, lacks_start_times) = match steady {
                Some(steady) => (steady.outlook, steady.lacks_start_times),
                None => (outlook, job.lacks_start_times.get()),
            };
            let Preview { verdict, headline, detail, .. } = &outlook.preview;
            let is_pending = *verdict == Verdict::Later && lacks_start_times;
            let rest = if is_pending { " Working out when it starts…" } else { "" };
            (tone(*verdict), headline.clone(), format!("{detail}{rest}"))
        }
        None => (Tone::Plain, "No preview yet".to_owned(), no_preview(job).unwrap_or_default()),
    });
    let caveats = Memo::new(move |_| caveats(job));
    let remark = |tone: Tone, text: String| {
        view! { <li data-tone=tone.name()><Icon glyph=tone.glyph() /><span><Prose text /></span></li> }
    };
    let warnings = Memo::new(move |_| warnings(job).unwrap_or_default());
    let notes =
        move || warnings.get().into_iter().map(|text| remark(Tone::Plain, text)).collect_view();
    // These two share a place, so that nothing moves while a value is half typed.
    let rate = Memo::new(move |_| {
        let outlook = job.outlook.get().filter(|_| job.is_fresh.get())?;
        Some(words::money(outlook.preview.cost.per_hour?, &outlook.preview.cost.currency))
    });
    let staleness = Memo::new(move |_| {
        (job.outlook.read().is_some() && !job.is_fresh.get()).then(|| match errors(job) {
            0 => "Stale".to_owned(),
            errors => format!("Stale: {}", words::count(errors, "error")),
        })
    });
    view! {
        <section class="card padded verdict" data-tone=move || said.read().0.name()>
            <header>
                <h2 class="fades" aria-live="polite">{move || said.read().1.clone()}</h2>
                <span class="rate" hidden=move || rate.read().is_none()>
                    {move || rate.get().unwrap_or_default()} <span class="fine">" /h"</span>
                </span>
                <span
                    class="badge" data-tone=Tone::Warn.name() title="This is the last good preview"
                    hidden=move || staleness.read().is_none()
                >
                    {move || staleness.get().unwrap_or_default()}
                </span>
            </header>
            <p class="muted fades">{move || view! { <Prose text=said.read().2.clone() /> }}</p>
            <ul class="remarks fine">
                {move || caveats.get().into_iter().map(|text| remark(Tone::Warn, text)).collect_view()}
                {notes}
            </ul>
        </section>
    }
}

fn waits_alike(one: &Preview, other: &Preview) -> bool {
    let mut pairs = one.tasks.iter().zip(&other.tasks);
    [one, other].iter().all(|it| it.verdict == Verdict::Later)
        && one.tasks.len() == other.tasks.len()
        && pairs.all(|(one, other)| one.name == other.name && one.reasons == other.reasons)
}

/// Those that turn on where the tasks land keep step with the map. They would otherwise come and go
/// at each key, and move every card below.
fn warnings(job: Job) -> Option<Vec<String>> {
    use WarningKind::{Evicts, ImageNotUsed, NodesOnly, SharedPorts, Topology};
    let is_of_places =
        |kind| matches!(kind, Evicts | ImageNotUsed | NodesOnly | SharedPorts | Topology);
    let (outlook, steady) = job.outlook.get().zip(job.steady.get())?;
    let own = outlook.preview.warnings.iter().filter(|it| !is_of_places(it.kind));
    let placed = steady.outlook.preview.warnings.iter().filter(|it| is_of_places(it.kind));
    Some(own.chain(placed).map(|it| it.message.clone()).collect())
}

fn errors(job: Job) -> usize {
    job.checked.read().diagnostics.iter().filter(|found| found.is_error()).count()
}

/// Why the text as it is now has no preview.
fn no_preview(job: Job) -> Option<String> {
    let name = job.pool_name.get();
    let errors = errors(job);
    let connected = job.live.pool.read().as_ref().is_some_and(|pool| pool.terms.pool == name);
    if errors > 0 {
        Some(format!("The text has {}.", words::count(errors, "error")))
    } else if !connected {
        Some(format!("Waiting for the state of the pool {name}."))
    } else if job.team.read().is_none() {
        Some(format!("None of your teams may use the pool {name}."))
    } else {
        None
    }
}

/// The ways in which what is shown may not be what the user thinks it is.
fn caveats(job: Job) -> Vec<String> {
    let mut caveats = Vec::new();
    if job.outlook.read().is_some() && errors(job) == 0 {
        caveats.extend(no_preview(job));
    }
    if job.live.lost.get() {
        caveats.push("Stale: the server cannot be reached, so the cluster is as last seen.".into());
    }
    if job.forecasts.has_failed.get() {
        caveats.push("Start times and suggestions have stopped working. Reload the page.".into());
    }
    let chosen = job.pool_name.get();
    if let Some(named) = job.named_pool.get().filter(|named| named != chosen.as_str()) {
        caveats.push(format!("The text names the pool `{named}`, but the job goes to `{chosen}`."));
    }
    caveats
}
