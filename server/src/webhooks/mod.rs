//! Tells a team's chat when its runs start and end.
//!
//! A message is committed with the change that it tells of and sent from here, so a receiver that
//! is slow or down holds up nothing but its own team's later messages, which keep their order.

mod hosts;
mod post;
mod words;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

pub use hosts::{allowed_url, hosts};
use slotwise_api::Delivery;
use slotwise_units::{Seconds, TeamId, TeamName};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use self::post::Failure;
use crate::app::App;
use crate::error::{Refusal, Result};
use crate::store::{Webhook, WebhookMessage};
use crate::{clock, metrics, run_view};

/// Between one try of a message and the next. After the last, it is given up.
const RETRY_PAUSES: [Seconds; 6] = [
    Seconds(1),
    Seconds(5),
    Seconds(30),
    Seconds::minutes(2),
    Seconds::minutes(10),
    Seconds::minutes(30),
];
/// Older news is dropped unsent, which bounds what piles up behind a receiver that is down.
const STALE: Seconds = Seconds::hours(6);
/// However busy the cluster, the queue is looked at no more often than this.
const REST: Duration = Duration::from_millis(200);
/// A wait for the next try is cut into these, since a lead may mend the URL meanwhile.
const LONGEST_NAP: Duration = Duration::from_secs(5);

/// What a sealed URL is bound to.
pub fn seal_owner(team: TeamId) -> String {
    format!("webhook of team {team}")
}

/// Keeps a courier at work for each team that has messages waiting.
pub async fn run(app: &Arc<App>) -> Infallible {
    let mut served = HashMap::new();
    let mut couriers = JoinSet::new();
    loop {
        // A refusal logs its cause as it is made.
        let Ok(waiting) = app.store.waiting_messages().await.map_err(Refusal::from) else {
            sleep(LONGEST_NAP).await;
            continue;
        };
        served.retain(|_, courier: &mut AbortHandle| !courier.is_finished());
        for (team, _) in waiting {
            served.entry(team).or_insert_with(|| couriers.spawn(courier(app.clone(), team)));
        }
        tokio::select! {
            () = app.news.any_run.notified() => {}
            Some(_) = couriers.join_next() => {}
        }
        sleep(REST).await;
    }
}

async fn courier(app: Arc<App>, team: TeamId) {
    if deliver_all(&app, team).await.is_err() {
        sleep(LONGEST_NAP).await;
    }
}

async fn deliver_all(app: &App, team: TeamId) -> Result<()> {
    while let Some(message) = app.store.oldest_message(team).await? {
        let now = clock::now();
        if message.happened_at + STALE < now {
            let cutoff = now - STALE;
            metrics::note_webhooks("dropped", app.store.drop_messages_before(team, cutoff).await?);
        } else if message.due_at > now {
            sleep(Duration::from_millis(message.due_at.0 - now.0).min(LONGEST_NAP)).await;
        } else if let Some(webhook) = app.store.webhook(team).await? {
            deliver(app, &webhook, &message).await?;
        }
    }
    Ok(())
}

async fn deliver(app: &App, webhook: &Webhook, message: &WebhookMessage) -> Result<()> {
    let head = app.store.run_head(&message.run).await?;
    let head = head.ok_or_else(|| Refusal::not_found("run", &message.run))?;
    let portal = portal(app, webhook);
    let text = match message.is_end {
        true => words::ended(&run_view::load(app, &head).await?, portal),
        false => words::started(&head.summary, portal),
    };
    let failure = send(app, webhook, &text).await?.err();
    let pause = failure.as_ref().and_then(|failure| pause_after(failure, message.tries));
    let outcome = match (&failure, pause) {
        (None, _) => "delivered",
        (Some(_), Some(_)) => "retried",
        (Some(_), None) => "dropped",
    };
    let delivery = Delivery { at: clock::now(), failure: failure.map(|failure| failure.cause) };
    let again_at = pause.map(|pause| delivery.at + pause);
    app.store.note_delivery(webhook, &delivery, Some((message, again_at))).await?;
    metrics::note_webhooks(outcome, 1);
    Ok(())
}

/// Sends one message at once, and only once.
pub async fn test(app: &App, webhook: &Webhook, team: &TeamName) -> Result<Delivery> {
    let failure = send(app, webhook, &words::test(team, portal(app, webhook))).await?.err();
    let delivery = Delivery { at: clock::now(), failure: failure.map(|failure| failure.cause) };
    app.store.note_delivery(webhook, &delivery, None).await?;
    Ok(delivery)
}

fn portal<'a>(app: &'a App, webhook: &'a Webhook) -> &'a str {
    app.front.public_url.as_deref().unwrap_or(&webhook.portal)
}

/// The host is checked each time, since an admin may have withdrawn it.
async fn send(
    app: &App,
    webhook: &Webhook,
    text: &str,
) -> Result<std::result::Result<(), Failure>> {
    let url = app.keys.open(&seal_owner(webhook.team), &webhook.sealed);
    let Some(url) = url.and_then(|url| String::from_utf8(url).ok()) else {
        return Ok(Err(Failure::lasting("its URL was sealed with another key; set it again")));
    };
    Ok(match allowed_url(&url, &app.store.webhook_hosts().await?) {
        Ok(url) => post::post(url, text).await,
        Err(refusal) => Err(Failure::lasting(refusal)),
    })
}

/// `None` gives the message up. `tries` are those before this one.
fn pause_after(failure: &Failure, tries: u32) -> Option<Seconds> {
    let (asked, usual) = (failure.retry_after?, *RETRY_PAUSES.get(tries as usize)?);
    Some(asked.clamp(usual, RETRY_PAUSES[RETRY_PAUSES.len() - 1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_are_bounded_whatever_the_receiver_asks_for() {
        for (retry_after, tries, expected) in [
            (None, 0, None),
            (Some(0), 0, Some(1)),
            (Some(20), 0, Some(20)),
            (Some(20), 3, Some(120)),
            (Some(u64::MAX), 0, Some(1800)),
            (Some(0), 6, None),
        ] {
            let failure = Failure { cause: String::new(), retry_after: retry_after.map(Seconds) };
            assert_eq!(pause_after(&failure, tries), expected.map(Seconds));
        }
    }
}
