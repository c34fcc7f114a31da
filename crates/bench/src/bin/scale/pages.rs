//! The requests whose cost grows with the pool, each asked once and alone.

use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use slotwise_api::{NodeFilter, QueueRange, RunFilter, paths};
use slotwise_bench::{Api, Server};

use crate::fleet::Fleet;
use crate::workload::{POOL, Workload, job};

pub async fn measure(
    server: &Server,
    admin: &Api,
    workload: &Workload,
    fleet: &Fleet,
    is_brief: bool,
    rng: &mut Rng,
) -> Result<()> {
    println!("\n| Alone | Takes | Peak memory by then |\n|---|---|---|");
    let (person, scraper) = (workload.anyone(rng), server.holder_of("metrics-token")?);
    let (pool, newest) = (POOL.into(), workload.submit(rng).await?);
    let digits = RunFilter { search: Some("987654".to_owned()), ..RunFilter::default() };

    time(server, "The list of pools", admin.pools()).await?;
    let nodes = time(server, "The list of nodes", admin.nodes(&NodeFilter::default())).await?;
    time(server, "Metrics", scraper.get("/metrics".to_owned())).await?;
    time(server, "An admin's search for digits that no id has", admin.runs(&digits)).await?;
    time(server, "A waiting run", admin.run(&newest)).await?;
    let queue = time(server, "The queue", person.api.queue(&pool, QueueRange::default())).await?;
    if !is_brief {
        time(server, "A preview", person.api.preview(&job(&person, rng).0)).await?;
    }
    let state = person.api.line.get(paths::pool_state(&pool));
    let state = time(server, "The pool's state, for the editor", state).await?;
    println!("\nThe state is {} MiB. {} groups are in the queue.", state.len() >> 20, queue.length);

    // A group has up to two tasks, and the second step of a pipeline is not yet in the queue.
    let (queued, groups) = (fleet.queued(workload.tasks_submitted()), u64::from(queue.length));
    ensure!(groups.abs_diff(queued) <= queued / 4 + 20, "the agents count {queued} as queued");
    ensure!(nodes.iter().all(|node| node.usage.online), "the server has a node as offline");
    Ok(())
}

async fn time<T, E: Into<anyhow::Error>>(
    server: &Server,
    name: &'static str,
    request: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let began = Instant::now();
    let answer = request.await.map_err(|error| error.into().context(name))?;
    println!("| {name} | {} ms | {} MiB |", began.elapsed().as_millis(), server.peak_memory_mib()?);
    Ok(answer)
}
