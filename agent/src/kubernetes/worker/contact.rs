//! Keeps a link to the sidecar, for as long as there are orders for it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use slotwise_api::agent::{AttemptSample, Phase};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::{STARTED, Worker};
use crate::backoff::Backoff;
use crate::kubernetes::board::Forwarded;
use crate::kubernetes::delete;
use crate::kubernetes::link::{FromSidecar, Link, Orders, ToSidecar};
use crate::state::Order;
use crate::store::write_json;

/// Orders are repeated this often, to find out that a link is dead.
const PING: Duration = Duration::from_secs(20);
/// The answer to a link's first orders can come before the engine listens for it.
const FIRST_PING: Duration = Duration::from_secs(1);
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

impl Worker {
    pub(super) async fn keep_in_touch(
        &self,
        mut orders: watch::Receiver<Option<Orders>>,
        mut forwarded: mpsc::Receiver<Forwarded>,
    ) -> Infallible {
        let (mut backoff, mut heard_at, mut is_deleted) =
            (Backoff::default(), Instant::now(), false);
        loop {
            if orders.borrow().is_none() {
                let _ = orders.wait_for(Option::is_some).await;
                heard_at = Instant::now();
            }
            let before = heard_at;
            let Err(error) = self.converse(&mut orders, &mut forwarded, &mut heard_at).await;
            if heard_at != before {
                backoff = Backoff::default();
            } else if heard_at.elapsed() > SILENCE_LIMIT / 4 {
                if !self.record(STARTED).exists() {
                    self.report(Phase::Preparing {
                        activity: format!("cannot attach to its Pod: {error}"),
                    });
                }
                // The kubelet's signal stops it too, with no way to say what becomes of its output.
                if *self.order.borrow() >= Order::Stop && !is_deleted {
                    is_deleted = delete(&self.cluster.pods, &self.place.name).await.is_ok();
                }
            }
            backoff.pause().await;
        }
    }

    async fn converse(
        &self,
        orders: &mut watch::Receiver<Option<Orders>>,
        forwarded: &mut mpsc::Receiver<Forwarded>,
        heard_at: &mut Instant,
    ) -> io::Result<Infallible> {
        let mut link = Link::open(&self.cluster.pods, &self.place.name).await?;
        let (opened_at, mut ping_at) = (Instant::now(), Instant::now());
        loop {
            tokio::select! {
                biased;
                message = link.receive() => {
                    self.hear(message?);
                    *heard_at = Instant::now();
                }
                Ok(()) = orders.changed() => ping_at = Instant::now(),
                () = sleep_until(ping_at) => {
                    if opened_at.max(*heard_at).elapsed() > SILENCE_LIMIT {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                    let latest = orders.borrow_and_update().clone();
                    if let Some(latest) = latest {
                        link.send(&ToSidecar::Orders(latest)).await?;
                    }
                    ping_at = Instant::now() + if *heard_at < opened_at { FIRST_PING } else { PING };
                }
                Some((errand, sent)) = forwarded.recv() => {
                    link.send(&ToSidecar::Errand(errand)).await?;
                    let _ = sent.send(());
                }
            }
        }
    }

    fn hear(&self, message: FromSidecar) {
        match message {
            FromSidecar::Phase(Phase::Ended(_)) => {}
            FromSidecar::Phase(phase) => {
                if let Phase::Running { since } = phase
                    && !self.record(STARTED).exists()
                {
                    let _ = write_json(&self.record(STARTED), &since);
                }
                self.report(phase);
            }
            FromSidecar::Sample(sample) => {
                let _ = self.cluster.samples.try_send(AttemptSample { id: self.id, sample });
            }
        }
    }
}
