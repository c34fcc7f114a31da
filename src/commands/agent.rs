//! `slotwise agent`

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, anyhow, bail};
use slotwise_agent::{Admission, CacheLimits, Config, Nodes, RuntimeChoice, kubernetes};
use slotwise_plan::read_machine;
use slotwise_units::{Bytes, Seconds};

use crate::assignments::assignment;
use crate::failure::{Failure, Result};
use crate::output::note;
use crate::quantities::{duration, size};
use crate::{cluster_file, folders, service};

#[derive(clap::Args)]
pub struct Args {
    /// The server's URL, or those of a leader and its standbys with commas between them
    #[arg(long, value_name = "URL")]
    server: String,
    /// The PEM certificate of the private authority that signed the server's
    #[arg(long, value_name = "FILE", env = crate::login::CA_FILE_VARIABLE)]
    ca_file: Option<PathBuf>,
    /// A join token, needed until the node has joined. Other users of this machine can see a flag,
    /// so give a reusable one in the variable or a file
    #[arg(long, env = "SLOTWISE_JOIN_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds the join token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Where tasks' files and logs are kept [default: under ~/.local/share/slotwise]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The node's name [default: the host's, or the described machine's]
    #[arg(long)]
    name: Option<String>,
    /// The pool to join [default: the token's, or the first]
    #[arg(short, long)]
    pool: Option<String>,
    /// Labels that platforms can match
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = assignment)]
    labels: Vec<(String, String)>,
    /// On first joining, get no work until an admin undrains the node
    #[arg(long)]
    drained: bool,
    /// Present the simulated node that this file describes, not this machine's hardware
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "With --runtime kubernetes")]
struct KubernetesArgs {
    /// An image of this release of Slotwise, to run beside each task
    #[arg(long, value_name = "IMAGE", required_if_eq("runtime", "kubernetes"))]
    sidecar_image: Option<String>,
    /// Where tasks' Pods go [default: the agent's own, or its context's]
    #[arg(long)]
    namespace: Option<String>,
    /// The nodes to present, as `kubectl --selector` takes them [default: all]
    #[arg(long, value_name = "SELECTOR")]
    node_selector: Option<String>,
    /// A class that gives ReadWriteMany claims, for shared volumes [default: the cluster's]
    #[arg(long, value_name = "NAME")]
    storage_class: Option<String>,
    /// A Pod in JSON that each task's starts from: its tolerations, runtime class and the like
    #[arg(long, value_name = "FILE")]
    pod_template: Option<PathBuf>,
}

/// How tasks run on this machine.
#[derive(clap::Args)]
pub struct TaskArgs {
    /// How tasks are run
    #[arg(long, value_enum, default_value_t = Runtime::Auto)]
    runtime: Runtime,
    /// Where tasks on other nodes reach this one [default: the address that reaches the server]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<String>,
    /// Slot rules in HTCondor's syntax; changes apply at once [default: the platform's, or by NUMA node]
    #[arg(long, value_name = "FILE")]
    pub slots: Option<PathBuf>,
    /// The most processes and threads that one task may have
    #[arg(long, value_name = "N", default_value_t = 16_384, value_parser = clap::value_parser!(u32).range(16..=4_194_304))]
    pub max_processes: u32,
    #[command(flatten)]
    pub caches: CacheArgs,
}

#[derive(clap::Args)]
pub struct CacheArgs {
    /// How long unused dependencies and pulled images are kept
    #[arg(long, value_name = "TIME", value_parser = duration, default_value_t = CacheLimits::default().unused_for)]
    cache_time: Seconds,
    /// Room for installed dependencies. Past it, the longest unused go
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = CacheLimits::default().dependencies)]
    dependency_cache: Bytes,
    /// Room for the images that the agent has pulled. Past it, the longest unused go
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = CacheLimits::default().images)]
    image_cache: Bytes,
}

impl CacheArgs {
    pub const fn limits(&self) -> CacheLimits {
        let Self { cache_time: unused_for, dependency_cache: dependencies, image_cache: images } =
            *self;
        CacheLimits { unused_for, dependencies, images }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Runtime {
    /// Docker, where an engine answers
    Auto,
    /// Each task in a container of its image
    Docker,
    /// This machine's programs, isolated; the image is not used
    Process,
    /// Each task in a Pod; one `slotwise agent` presents the cluster's nodes
    Kubernetes,
}

impl TaskArgs {
    pub fn runtime_or(&self, automatic: RuntimeChoice) -> anyhow::Result<RuntimeChoice> {
        Ok(match self.runtime {
            Runtime::Auto => automatic,
            Runtime::Docker => RuntimeChoice::Docker,
            Runtime::Process => RuntimeChoice::Process,
            Runtime::Kubernetes => {
                bail!("`--runtime kubernetes` is for `slotwise agent`, beside `slotwise server`")
            }
        })
    }
}

pub fn run(args: Args) -> Result {
    let token = join_token(&args)?;
    if args.tasks.runtime == Runtime::Kubernetes {
        let config = on_kubernetes(args, token)?;
        return service::run(async {
            Err(Failure::from(kubernetes::run(config).await.unwrap_err()))
        });
    }
    if args.kubernetes != KubernetesArgs::default() {
        return Err(anyhow!("the flags for Kubernetes need `--runtime kubernetes`").into());
    }
    let nodes = nodes(&args)?;
    // By the node's name, so that several agents can share a machine with no further flag.
    let folder = match &nodes {
        Nodes::Simulated(machines) => machines.first().map(|(machine, _)| &machine.name),
        Nodes::ThisMachine { name, .. } => name.as_ref(),
    };
    let folder = folder.map_or_else(|| "agent".to_owned(), |name| format!("agent-{name}"));
    let config = Config {
        data: folders::data(args.data, &folder)?,
        server: args.server,
        trust: slotwise_api::Trust::of(args.ca_file.as_deref()).map_err(anyhow::Error::from)?,
        admission: Admission::Join { token, drained: args.drained },
        nodes,
        runtime: args.tasks.runtime_or(RuntimeChoice::Auto)?,
        slots: args.tasks.slots,
        address: args.tasks.advertise,
        hidden: folders::own().into_iter().chain(args.token_file).collect(),
        single_user: false,
        caches: args.tasks.caches.limits(),
        max_processes: args.tasks.max_processes,
    };
    service::run(async {
        // Among the runtime's own threads, a message reaches its task without waking another one.
        let ended = tokio::spawn(slotwise_agent::run(config)).await;
        let Err(error) =
            ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        Err(Failure::from(error))
    })
}

fn on_kubernetes(args: Args, token: Option<String>) -> anyhow::Result<kubernetes::Config> {
    let for_one_machine = [
        ("--name", args.name.is_some()),
        ("--machine", args.machine.is_some()),
        ("--advertise", args.tasks.advertise.is_some()),
        ("--slots", args.tasks.slots.is_some()),
    ];
    if let Some((flag, _)) = for_one_machine.iter().find(|(_, is_given)| *is_given) {
        bail!("{flag} is for one machine, and does not go with `--runtime kubernetes`");
    }
    let KubernetesArgs { sidecar_image, namespace, node_selector, storage_class, pod_template } =
        args.kubernetes;
    Ok(kubernetes::Config {
        data: folders::data(args.data, "agent-kubernetes")?,
        server: args.server,
        ca_file: args.ca_file,
        admission: Admission::Join { token, drained: args.drained },
        pool: args.pool.map(Into::into),
        labels: args.labels.into_iter().collect(),
        sidecar_image: sidecar_image.unwrap_or_default(),
        namespace,
        node_selector,
        storage_class,
        pod_template,
    })
}

/// A node that has joined needs none, so its file may well have been deleted.
fn join_token(args: &Args) -> anyhow::Result<Option<String>> {
    let token = match args.token_file.as_ref().map(|file| (file, fs::read_to_string(file))) {
        None => args.token.clone(),
        Some((file, Err(error))) if error.kind() == io::ErrorKind::NotFound => {
            note(format!("there is no file {}; going on without a join token", file.display()));
            None
        }
        Some((file, text)) => {
            Some(text.with_context(|| format!("cannot read {}", file.display()))?)
        }
    };
    Ok(token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()))
}

fn nodes(args: &Args) -> Result<Nodes> {
    let (name, pool) = (args.name.clone().map(Into::into), args.pool.clone().map(Into::into));
    let labels = args.labels.iter().cloned();
    let Some(file) = &args.machine else {
        return Ok(Nodes::ThisMachine { name, pool, labels: labels.collect() });
    };
    let mut described = cluster_file::read(file, read_machine)?;
    if let Some(name) = name {
        described.rename(name);
    }
    described.machine.labels.extend(labels);
    Ok(Nodes::Simulated(vec![(described.machine, pool.or(described.pool))]))
}
