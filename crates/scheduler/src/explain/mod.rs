//! Finds what holds a run's groups back, by asking the placement that the queue uses.

mod later;
mod limits;
mod room;
mod shortage;
mod topology;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use slotwise_units::{Arrange, Gather, RunKey};

pub use self::room::Room;
use self::shortage::{Finding, shortages, unmatched};
use crate::model::{Node, RunRequest, Shape, Standing, Status};
use crate::obstacle::{Hindrance, Obstacle, Verdict};
use crate::placement::{Class, Demand, Layout, Misfit, Site, place};
use crate::queue::{Bid, Lane, Order, Pattern, Seats, Turn};
use crate::{Run, Scheduler};

impl Scheduler {
    /// At least one for each group that has replicas waiting, in the order of the groups. Within a
    /// group, the one that binds comes first.
    pub fn explain(&self, run: RunKey) -> Vec<Hindrance> {
        self.run(run).map(|run| self.hindrances(run)).unwrap_or_default()
    }

    /// Whether a request's verdict would be other than `never`. It does not go through the queue.
    pub fn could_run(&self, request: &RunRequest) -> bool {
        let hindrances = self.hindrances(&Run::new(request.clone().into()));
        hindrances.iter().all(|hindrance| {
            hindrance.obstacle.verdict() != Verdict::Never
                || request.groups[hindrance.group.position()].completed
        })
    }

    /// The nodes that could hold a replica if they were idle, or failing any, those of its kind.
    pub fn nodes_for(&self, shape: &Shape) -> Vec<&Node> {
        self.some_nodes_for(shape, &|_| true)
    }

    /// Those of [`Self::nodes_for`] that are wanted. The rest are tried only until one has room.
    pub fn some_nodes_for(&self, shape: &Shape, is_wanted: &dyn Fn(&Node) -> bool) -> Vec<&Node> {
        let of_kind = |wanted: bool| {
            let nodes = self.nodes().filter(move |record| is_wanted(&record.node) == wanted);
            let idle = nodes.map(|record| Site::idle(&record.node));
            idle.filter(|site| site.is_of_platform(shape) && site.has_model(shape))
        };
        let has_room = |site: &Site| site.room(shape) > 0;
        let (roomy, others): (Vec<_>, _) = of_kind(true).partition(has_room);
        let none_has_room =
            roomy.is_empty() && !others.is_empty() && !of_kind(false).any(|site| has_room(&site));
        if none_has_room { others } else { roomy }.into_iter().map(|site| site.node).collect()
    }

    fn hindrances(&self, run: &Run) -> Vec<Hindrance> {
        let inquiry = Inquiry::new(self, run);
        // A run can have thousands of groups, but they have few shapes.
        let mut known: BTreeMap<(Option<Pattern>, Option<Lane>), Vec<Finding>> = BTreeMap::new();
        let mut hindrances = Vec::new();
        for state in run.groups().iter().filter(|state| state.outcome.is_none()) {
            let Some(demand) = Demand::of(run, state.group) else { continue };
            if !state.claim.is_empty() {
                let obstacle = inquiry.eviction(&state.claim);
                hindrances.push(Hindrance { group: state.group, tasks: Vec::new(), obstacle });
                continue;
            }
            let lane = Lane::of(run, state.group);
            let turn = lane.map(|lane| inquiry.order.turn(lane, state.key()));
            let findings = known.entry((Pattern::of(run, state.group), lane));
            let findings = findings.or_insert_with(|| inquiry.examine(&demand, turn));
            let unready = turn.is_none().then(|| (None, inquiry.unready(&demand)));
            let findings = findings.iter().cloned().chain(unready);
            hindrances.extend(findings.map(|finding| hindrance(&demand, finding)));
        }
        hindrances
    }
}

struct Inquiry<'a> {
    scheduler: &'a Scheduler,
    run: &'a Run,
    order: Order,
    online: OnceCell<Vec<Site<'a>>>,
    /// Every node, and the online ones.
    idle: OnceCell<(Vec<Site<'a>>, Vec<Site<'a>>)>,
    team_held_from: OnceCell<Option<Turn>>,
    ahead: OnceCell<u32>,
}

impl<'a> Inquiry<'a> {
    fn new(scheduler: &'a Scheduler, run: &'a Run) -> Self {
        Self {
            scheduler,
            run,
            order: Order::of(scheduler),
            online: OnceCell::new(),
            idle: OnceCell::new(),
            team_held_from: OnceCell::new(),
            ahead: OnceCell::new(),
        }
    }

    fn online(&self) -> &[Site<'a>] {
        self.online.get_or_init(|| {
            let hosts = self.scheduler.hosts.values().filter(|host| host.takes_work());
            hosts.map(|host| Site::current(host)).collect()
        })
    }

    fn idle(&self) -> &(Vec<Site<'a>>, Vec<Site<'a>>) {
        self.idle.get_or_init(|| {
            let all = self.scheduler.nodes().map(|record| Site::idle(&record.node));
            (all.collect(), self.online().iter().map(|site| Site::idle(site.node)).collect())
        })
    }

    fn examine(&self, demand: &Demand<'a>, turn: Option<Turn>) -> Vec<Finding> {
        let bid = &Bid::new(self.scheduler, self.run, demand.clone()).without_extras();
        let demand = &bid.demand;
        let mut findings = self.hardware(bid);
        findings.extend(self.forbidden(bid));
        findings.arrange_by_key(|(_, obstacle)| std::cmp::Reverse(obstacle.verdict()));
        let Some(turn) = turn.filter(|_| findings.is_empty()) else { return findings };

        findings.extend(self.used_up(demand, turn).map(|obstacle| (None, obstacle)));
        findings.extend(self.capacity(bid));
        if findings.is_empty() {
            let ahead = self.ahead.get_or_init(|| self.scheduler.groups_ahead_of(turn.key.run));
            findings.push((None, Obstacle::Reserved { ahead: *ahead }));
        }
        findings
    }

    /// What no amount of waiting for other work will cure.
    fn hardware(&self, bid: &Bid) -> Vec<Finding> {
        if bid.could_fit() {
            return Vec::new();
        }
        let (demand, (all, online)) = (&bid.demand, self.idle());
        if bid.place(online).is_ok() {
            return Vec::new();
        }
        match bid.place(all) {
            Ok(_) => {
                let useful = |site: &&Site| {
                    Site::find(online, &site.node.name).is_none()
                        && demand.classes.iter().any(|class| site.room(class.shape) > 0)
                };
                let offline = demand.layout.within(all).iter().filter(useful);
                let (drained, offline): (Vec<_>, _) = offline.partition(|site| site.node.drained);
                let names = |sites: Vec<&Site>| {
                    (!sites.is_empty()).then(|| sites.iter().map(|s| s.node.name.clone()).collect())
                };
                let away =
                    [names(offline).map(Obstacle::Offline), names(drained).map(Obstacle::Drained)];
                away.into_iter().flatten().map(|obstacle| (None, obstacle)).collect()
            }
            Err(Misfit::Undecided) => vec![(None, Obstacle::Unarranged)],
            Err(Misfit::Certain) => beyond_the_nodes(bid, all),
        }
    }

    fn eviction(&self, claim: &Seats) -> Obstacle {
        let key = self.run.request().key;
        let attempts = claim.iter().flat_map(|(_, place)| self.scheduler.attempts_on(&place.node));
        let evicted =
            attempts.filter(|a| matches!(a.standing, Standing::Preempted { by, .. } if by == key));
        // A group that is evicted stops on its other nodes too.
        let groups = evicted.filter_map(|a| self.scheduler.group_of(a.id)).distinct();
        let live =
            groups.iter().flat_map(|key| &self.scheduler.runs[&key.run].group(key.group).2.live);
        let stopping = live.filter_map(|&id| self.scheduler.attempt(id)).filter(|a| !a.counts());
        Obstacle::Evicting {
            attempts: stopping.clone().count() as u32,
            gpus: stopping.map(|attempt| attempt.placement.gpu_amount()).sum(),
            grace: self.scheduler.policy().preemption_grace,
        }
    }

    fn capacity(&self, bid: &Bid) -> Vec<Finding> {
        let demand = &bid.demand;
        let is_shut_out = |it: &Class| it.least > 0 && !self.scheduler.may_have_room(it.shape);
        if demand.classes.iter().any(is_shut_out) {
            return shortages(demand, self.online(), Obstacle::Busy);
        }
        if fits_the_first(bid, self.online()) || bid.place(self.online()).is_ok() {
            return Vec::new();
        }
        if bid.has_rules && place(demand, self.online()).is_ok() {
            return vec![topology::shortage(bid, self.online(), Obstacle::Busy)];
        }
        let layout = Layout { fixed_ports: false, ..demand.layout };
        if layout != demand.layout
            && place(&Demand { layout, ..demand.clone() }, self.online()).is_ok()
        {
            return vec![(None, Obstacle::PortsTaken)];
        }
        shortages(demand, self.online(), Obstacle::Busy)
    }

    /// For a group that is not in the queue.
    fn unready(&self, demand: &Demand) -> Obstacle {
        let (request, state, _) = self.run.group(demand.key.group);
        if state.queued_at.is_some() {
            return Obstacle::Stopping;
        }
        let open = |&group: &_| self.run.group(group).1.status() != Status::Completed;
        Obstacle::Inputs(request.after.iter().copied().filter(open).collect())
    }
}

fn hindrance(demand: &Demand, (class, obstacle): Finding) -> Hindrance {
    let members = class.iter().flat_map(|&class| &demand.classes[class].members);
    let tasks = members.map(|member| member.task).collect();
    Hindrance { group: demand.key.group, tasks, obstacle }
}

/// A quick yes for most demands: to show that there is room takes one node, and not the best of all.
fn fits_the_first(bid: &Bid, sites: &[Site]) -> bool {
    let classes = &bid.demand.classes;
    let has_room = |site: &Site| classes.iter().all(|c| site.room(c.shape) >= c.least.into());
    sites.iter().map(Site::scratch).find(has_room).is_some_and(|site| bid.place(&[site]).is_ok())
}

/// For a demand that does not fit on all the nodes, idle. What is withheld or lent may yet come back.
fn beyond_the_nodes(bid: &Bid, all: &[Site]) -> Vec<Finding> {
    let demand = &bid.demand;
    let restored: Vec<_> = all.iter().map(|site| site.node.restored()).collect();
    let sites: Vec<_> = restored.iter().map(|node| Site::idle(node)).collect();
    let useful = demand.layout.within(&sites).iter().filter(|site| {
        (site.node.withheld().next().is_some() || site.node.lent().is_some())
            && demand.classes.iter().any(|class| site.room(class.shape) > 0)
    });
    let (mut withheld, mut lent) = (Vec::new(), Vec::new());
    for Site { node, .. } in useful {
        if node.withheld().count() > node.foreign.map_or(0, |foreign| foreign.gpus as usize) {
            withheld.extend(node.withheld().map(|gpu| (node.name.clone(), gpu.reason.clone())));
        } else {
            lent.push(node.name.clone());
        }
    }
    withheld.dedup();
    let absent = [
        (!withheld.is_empty()).then_some(Obstacle::Withheld(withheld)),
        (!lent.is_empty()).then_some(Obstacle::Foreign(lent)),
    ];
    if absent.iter().any(Option::is_some) && !matches!(bid.place(&sites), Err(Misfit::Certain)) {
        return absent.into_iter().flatten().map(|obstacle| (None, obstacle)).collect();
    }
    if bid.has_rules && place(demand, &sites).is_ok() {
        return vec![topology::shortage(bid, &sites, Obstacle::TooLarge)];
    }
    match unmatched(demand, &sites) {
        findings if findings.is_empty() => shortages(demand, &sites, Obstacle::TooLarge),
        findings => findings,
    }
}
