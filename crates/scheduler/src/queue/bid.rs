//! A demand together with its topology rules, placed by choosing domains and then nodes in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use slotwise_units::{Arrange, Gather, TaskIndex};

use super::Seats;
use crate::model::{Affinity, GroupKey, Network, Placement};
use crate::obstacle::{Bar, Resource};
use crate::placement::{Class, Demand, Gang, Layout, Misfit, Site, place};
use crate::{Run, Scheduler};

/// How many nodes may be looked at in going back on a choice of domain.
const STEPS: usize = 20_000;

/// The domain of each key and set, as far as it is decided.
pub(crate) type Domains<'a> = BTreeMap<(&'a str, u32), &'a str>;

#[derive(Clone)]
pub(crate) struct Bid<'a> {
    pub scheduler: &'a Scheduler,
    pub run: &'a Run,
    pub demand: Demand<'a>,
    /// Where the members that are running have put their sets.
    pub settled: Domains<'a>,
    pub has_rules: bool,
}

/// The members that have the same rules.
struct Party<'a> {
    rules: &'a [Affinity],
    demand: Demand<'a>,
}

/// Nodes that a party could keep to, and the domains that it would decide by that.
#[derive(Clone)]
struct Area<'a> {
    sites: Vec<usize>,
    decides: Domains<'a>,
}

impl<'a> Bid<'a> {
    pub fn new(scheduler: &'a Scheduler, run: &'a Run, demand: Demand<'a>) -> Self {
        let has_rules = members(&demand).any(|task| !run.task(task).topology.is_empty());
        let live = run.group(demand.key.group).2.live.iter().take_while(|_| has_rules);
        let mut settled = Domains::new();
        for attempt in live.filter_map(|&id| run.attempt(id)).filter(|a| a.counts()) {
            let Some(record) = scheduler.node(&attempt.placement.node) else { continue };
            for rule in &run.task(attempt.id.task).topology {
                if let Some(domain) = record.node.domains.get(&rule.key) {
                    settled.entry((&rule.key, rule.set)).or_insert(domain);
                }
            }
        }
        Self { scheduler, run, demand, settled, has_rules }
    }

    /// `None` if no replica of the group waits.
    pub fn of(scheduler: &'a Scheduler, key: GroupKey) -> Option<Self> {
        let run = scheduler.run(key.run)?;
        Some(Self::new(scheduler, run, Demand::of(run, key.group)?))
    }

    pub fn claim(&self) -> &'a Seats {
        &self.run.group(self.demand.key.group).1.claim
    }

    pub fn bar(&self) -> Option<Bar> {
        let policy = self.scheduler.policy();
        self.demand.classes.iter().find_map(|class| policy.bar(self.run.request(), class.shape))
    }

    #[must_use]
    pub fn without_extras(self) -> Self {
        Self { demand: self.demand.without_extras(), ..self }
    }

    /// `sites` are sorted by name. Preferred rules are all kept if they can be, or else as many as
    /// are found to be, the widest first.
    pub fn place(&self, sites: &[Site]) -> Result<Gang, Misfit> {
        let anywhere = place(&self.demand, sites);
        if !self.has_rules || anywhere.is_err() {
            return anywhere;
        }
        let parties = self.parties();
        let prefers = parties.iter().flat_map(|party| party.rules).any(|rule| !rule.required);
        match self.place_by_rules(&parties, sites, true) {
            Err(_) if prefers => self.place_by_rules(&parties, sites, false),
            found => found,
        }
    }

    fn place_by_rules(
        &self,
        parties: &[Party<'a>],
        sites: &[Site],
        strict: bool,
    ) -> Result<Gang, Misfit> {
        let layout = self.demand.layout;
        if parties.len() > 1 && (layout.joining.is_none() || !layout.may_span()) {
            // One node keeps every rule, and gives the group a private network.
            let rules = parties.iter().flat_map(|party| party.rules);
            let binding = rules.filter(|rule| strict || rule.required).distinct();
            let admits = |site: &&Site| binding.iter().all(|rule| self.admits(site, rule));
            let open: Vec<_> = sites.iter().filter(admits).map(Site::scratch).collect();
            let layout = Layout { one_node: true, ..layout };
            let found = place(&Demand { layout, ..self.demand.clone() }, &open);
            if found.is_ok() || !self.demand.layout.may_span() {
                return found;
            }
        }
        self.search(parties, sites.to_vec(), strict)
    }

    /// Whether the node has the rule's label, with the value that the running members have.
    pub fn admits(&self, site: &Site, rule: &Affinity) -> bool {
        let settled = self.settled.get(&(rule.key.as_str(), rule.set));
        domain(site, rule).is_some_and(|own| settled.is_none_or(|&settled| settled == own))
    }

    /// Gives each party an area in turn, going back when one finds none.
    fn search<'s>(
        &'s self,
        parties: &[Party<'s>],
        mut sites: Vec<Site<'s>>,
        strict: bool,
    ) -> Result<Gang, Misfit> {
        let key = self.demand.key;
        let mut domains = self.settled.clone();
        let mut steps = STEPS + 4 * parties.len() * sites.len();
        let mut made: Vec<(Vec<Area>, Area, Gang)> = Vec::new();
        let mut left = areas(parties[0].rules, &domains, &sites, strict);
        loop {
            let Some(area) = left.pop() else {
                let (others, area, gang) = made.pop().ok_or(Misfit::Certain)?;
                domains.retain(|set, _| !area.decides.contains_key(set));
                shift(&mut sites, &gang, |site, placement| site.remove(placement, key));
                left = others;
                continue;
            };
            steps = steps.checked_sub(1 + area.sites.len()).ok_or(Misfit::Undecided)?;
            let within: Vec<_> = area.sites.iter().map(|&at| sites[at].scratch()).collect();
            let Ok(mut gang) = place(&parties[made.len()].demand, &within) else { continue };
            let Some(next) = parties.get(made.len() + 1) else {
                if !made.is_empty() {
                    (gang.network, gang.node) = (Network::Host, None);
                    gang.seats.splice(0..0, made.into_iter().flat_map(|(.., gang)| gang.seats));
                }
                return Ok(gang);
            };
            domains.extend(&area.decides);
            shift(&mut sites, &gang, |site, placement| site.add(placement, key));
            steps = steps.saturating_sub(sites.len());
            let areas = areas(next.rules, &domains, &sites, strict);
            made.push((std::mem::replace(&mut left, areas), area, gang));
        }
    }

    /// Those that have rules first, and then the largest.
    fn parties(&self) -> Vec<Party<'a>> {
        let rules_of = |task| self.run.task(task).topology.as_slice();
        let all = members(&self.demand).map(rules_of).distinct();
        if let (1, Some(rules)) = (all.len(), all.first()) {
            return vec![Party { rules, demand: self.demand.clone() }];
        }
        let layout =
            Layout { joining: Some(self.demand.key), host_network: true, ..self.demand.layout };
        let party = |rules| {
            let mut demand = part(&self.demand, |task| rules_of(task) == rules);
            demand.layout = layout;
            (!demand.classes.is_empty()).then_some(Party { rules, demand })
        };
        let mut parties: Vec<_> = all.into_iter().filter_map(party).collect();
        parties.arrange_by_key(|party| (party.rules.is_empty(), Reverse(party.demand.gpus())));
        parties
    }
}

/// What some of a demand's tasks must have.
pub(crate) fn part<'a>(demand: &Demand<'a>, keep: impl Fn(TaskIndex) -> bool) -> Demand<'a> {
    let class = |class: &Class<'a>| {
        let members: Vec<_> = class.members.iter().copied().filter(|m| keep(m.task)).collect();
        let least = members.iter().map(|member| member.least).sum();
        (least > 0).then_some(Class { least, extra: 0, members, ..*class })
    };
    Demand { classes: demand.classes.iter().filter_map(class).collect(), ..*demand }
}

fn members<'d>(demand: &'d Demand) -> impl Iterator<Item = TaskIndex> + 'd {
    demand.classes.iter().flat_map(|class| &class.members).map(|member| member.task)
}

pub(crate) fn domain<'n>(site: &Site<'n>, rule: &Affinity) -> Option<&'n str> {
    site.node.domains.get(&rule.key).map(String::as_str)
}

/// The best comes last: the one that keeps the widest rules, in the fullest domains.
fn areas<'a>(
    rules: &'a [Affinity],
    domains: &Domains,
    sites: &[Site<'a>],
    strict: bool,
) -> Vec<Area<'a>> {
    let mut areas = vec![Area { sites: (0..sites.len()).collect(), decides: Domains::new() }];
    for rule in rules {
        let set = (rule.key.as_str(), rule.set);
        let split = |area: Area<'a>| {
            let decided = domains.get(&set).or(area.decides.get(&set));
            let mut by_domain: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
            for &at in &area.sites {
                let own = domain(&sites[at], rule).filter(|own| decided.is_none_or(|d| d == own));
                own.into_iter().for_each(|own| by_domain.entry(own).or_default().push(at));
            }
            let narrow = |(domain, sites)| {
                let mut decides = area.decides.clone();
                decides.extend(decided.is_none().then_some((set, domain)));
                Area { sites, decides }
            };
            let mut parts: Vec<_> = by_domain.into_iter().map(narrow).collect();
            parts.arrange_by_cached_key(|part| {
                part.sites.iter().map(|&at| sites[at].free(Resource::Gpus)).sum::<u64>()
            });
            (parts, area)
        };
        let (parts, wholes): (Vec<_>, Vec<_>) = areas.into_iter().map(split).unzip();
        let wholes = wholes.into_iter().filter(|_| !strict && !rule.required);
        areas = parts.into_iter().flatten().chain(wholes).collect();
    }
    // Keeping a rule in any domain is better than dropping it in the best one.
    areas.arrange_by_cached_key(|area| {
        let dropped = |rule: &Affinity| {
            let first = area.sites.first().and_then(|&at| domain(&sites[at], rule));
            first.is_none() || area.sites.iter().any(|&at| domain(&sites[at], rule) != first)
        };
        rules.iter().map(dropped).collect::<Vec<_>>()
    });
    areas.reverse();
    areas
}

fn shift(sites: &mut [Site], gang: &Gang, apply: impl Fn(&mut Site, &Placement)) {
    for (_, placement) in &gang.seats {
        if let Some(at) = Site::find(sites, &placement.node) {
            apply(&mut sites[at], placement);
        }
    }
}
