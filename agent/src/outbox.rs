//! What the server must hear besides attempts' phases: offers, readings and samples.

use slotwise_api::agent::{AttemptSample, FromAgent, NodeOffer, NodeReadings};
use tokio::sync::{mpsc, watch};

/// How many samples wait for a server that is away.
const MOST_SAMPLES: usize = 50_000;
/// Keeps a message far below what a socket takes.
const SAMPLES_PER_MESSAGE: usize = 200;

pub struct Outbox {
    offers: watch::Receiver<Vec<NodeOffer>>,
    readings: watch::Receiver<Vec<NodeReadings>>,
    samples: mpsc::Receiver<AttemptSample>,
    received: Vec<AttemptSample>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Soon,
    Now,
}

/// The other end.
pub struct Senders {
    pub offers: watch::Sender<Vec<NodeOffer>>,
    pub readings: watch::Sender<Vec<NodeReadings>>,
    pub samples: mpsc::Sender<AttemptSample>,
}

impl Outbox {
    pub fn new(offers: Vec<NodeOffer>) -> (Self, Senders) {
        let (offer_sender, offers) = watch::channel(offers);
        let (reading_sender, readings) = watch::channel(Vec::new());
        let (sample_sender, samples) = mpsc::channel(MOST_SAMPLES);
        let senders =
            Senders { offers: offer_sender, readings: reading_sender, samples: sample_sender };
        (Self { offers, readings, samples, received: Vec::new() }, senders)
    }

    /// The offers for a new connection's hello. It will be sent the readings too.
    pub fn greet(&mut self) -> Vec<NodeOffer> {
        self.readings.mark_changed();
        self.offers.borrow_and_update().clone()
    }

    /// Waits until there is something to take. Dropping the future loses nothing.
    pub async fn filled(&mut self) -> Urgency {
        tokio::select! {
            Ok(()) = self.offers.changed() => self.offers.mark_changed(),
            Ok(()) = self.readings.changed() => self.readings.mark_changed(),
            Some(sample) = self.samples.recv() => {
                self.received.push(sample);
                return Urgency::Soon;
            }
            else => std::future::pending().await,
        }
        Urgency::Now
    }

    pub fn take(&mut self) -> Vec<FromAgent> {
        let offer = news(&mut self.offers).map(|nodes| FromAgent::Offer { nodes });
        let readings = news(&mut self.readings).filter(|nodes| !nodes.is_empty());
        let readings = readings.map(|nodes| FromAgent::Measured { nodes, attempts: Vec::new() });
        let mut samples = std::mem::take(&mut self.received);
        samples.extend(std::iter::from_fn(|| self.samples.try_recv().ok()));
        let measured =
            |batch: &[_]| FromAgent::Measured { nodes: Vec::new(), attempts: batch.to_vec() };
        offer
            .into_iter()
            .chain(readings)
            .chain(samples.chunks(SAMPLES_PER_MESSAGE).map(measured))
            .collect()
    }
}

fn news<T: Clone>(receiver: &mut watch::Receiver<T>) -> Option<T> {
    let value = receiver.borrow_and_update();
    value.has_changed().then(|| value.clone())
}
