//! The order of an attempt's steps: prepare, wait at the barrier, run, upload, report.
//!
//! Each step can be done again, and the disk says which have been. So the life of an attempt that is
//! found after a restart begins like any other.

use slotwise_api::agent::{Ending, Phase};
use tokio::sync::watch;

use super::Order;
use crate::error::Failure;

/// The steps are the node's I/O, and the provided methods decide when each is taken.
#[expect(async_fn_in_trait, reason = "no caller is generic, so each can see what is `Send`")]
pub trait Life {
    /// All that is needed to start the command.
    type Plan;

    fn orders(&self) -> &watch::Receiver<Order>;

    fn reach(&self, phase: Phase);

    /// What [`Self::wrap_up`] left on disk.
    fn recorded_ending(&self) -> Option<Ending>;

    /// Whether the command has had its one chance to run, or is having it.
    async fn has_begun(&self) -> bool;

    /// Leaves the attempt on disk, with nothing of what an earlier agent had half done.
    async fn clear(&self) -> Result<(), Failure>;

    /// May be dropped at any point.
    async fn get_ready(&self) -> Result<Self::Plan, Failure>;

    /// Follows [`Self::get_ready`], however that ended.
    async fn tidy(&self);

    async fn claim(&self, plan: &Self::Plan) -> Result<(), Failure>;

    fn launch(&self, plan: &Self::Plan) -> Result<(), Failure>;

    /// The end of an attempt whose command never started.
    async fn give_up(&self, failure: Failure) -> Ending;

    /// Waits until nothing of the command runs, and sends its outputs. `adopted` is whether an
    /// earlier agent started it.
    async fn see_through(&self, adopted: bool) -> Ending;

    /// Records the end, frees what the command had, and closes the log.
    async fn wrap_up(&self, ending: &Ending);

    /// Returns once the log is closed and the server has all of it, or wants no more.
    async fn ship_log(&self);

    /// The last phase that it reaches is its end.
    async fn live(&self) {
        let work = async {
            let ending = match self.recorded_ending() {
                Some(ending) => ending,
                None if self.has_begun().await => self.see_through(true).await,
                None => match self.start().await {
                    Ok(()) => self.see_through(false).await,
                    Err(failure) => self.give_up(failure).await,
                },
            };
            self.wrap_up(&ending).await;
            ending
        };
        let (ending, _) = tokio::join!(work, self.unless(Order::Abandon, self.ship_log()));
        self.reach(Phase::Ended(ending));
    }

    async fn start(&self) -> Result<(), Failure> {
        self.clear().await?;
        let ready = async {
            let plan = self.get_ready().await?;
            self.reach(Phase::Ready);
            self.ordered(Order::Run).await;
            Ok(plan)
        };
        let plan = self.unless(Order::Stop, ready).await;
        self.tidy().await;
        let plan = plan.unwrap_or_else(|| Err(Failure::stopped()))?;
        self.claim(&plan).await?;
        if *self.orders().borrow() >= Order::Stop {
            return Err(Failure::stopped());
        }
        self.launch(&plan)
    }

    async fn ordered(&self, least: Order) {
        if self.orders().clone().wait_for(|order| *order >= least).await.is_err() {
            // The shell is gone, and this worker is about to be. That must not pass for an order.
            std::future::pending::<()>().await;
        }
    }

    /// Does `work`, but drops it at `order`.
    async fn unless<T>(&self, order: Order, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.ordered(order) => None,
            result = work => Some(result),
        }
    }
}
