//! A made-up machine, as fully described as an agent describes a real one.

use slotwise_api::agent::{NodeOffer, Runtime};
use slotwise_slots::{CoreId, Gpu, Machine, NumaId, NumaNode, NvLinks};
use slotwise_units::{Bytes, MilliCpus};

pub const PLATFORMS: [&str; 3] = ["h100", "a100", "l40"];
pub const GPUS: u32 = 8;
/// Each has two threads.
const CORES: u32 = 64;

pub fn offer(number: u32) -> NodeOffer {
    let platform = PLATFORMS[number as usize % PLATFORMS.len()];
    let threads = |core| [CoreId(core), CoreId(core + CORES)];
    let numa = |id| {
        let mut cores: Vec<_> = (id * CORES / 2..(id + 1) * CORES / 2).flat_map(threads).collect();
        cores.sort();
        NumaNode { id: NumaId(id), cores, memory: Bytes::gib(512) }
    };
    let switches = (0..4).map(|switch| (format!("0000:0{switch}:00.0"), 4));
    let nvlinks = NvLinks { switches: switches.collect(), ..NvLinks::default() };
    let gpu = |at| Gpu {
        uuid: format!("GPU-{number:08x}-0000-4000-8000-{at:012x}").into(),
        model: format!("NVIDIA {}", platform.to_uppercase()),
        memory: Some(Bytes::gib(80)),
        capability: Some("9.0".to_owned()),
        bus_id: Some(format!("0000:{:02x}:00.0", 16 + at)),
        numa: Some(NumaId(at * 2 / GPUS)),
        nvlinks: nvlinks.clone(),
    };
    let name = format!("{platform}-{number:05}");
    NodeOffer {
        address: format!("{name}.invalid"),
        machine: Machine {
            storage: Some(Bytes::gib(4096)),
            numa: vec![numa(0), numa(1)],
            siblings: (0..CORES).map(|core| threads(core).into()).collect(),
            gpus: (0..GPUS).map(gpu).collect(),
            ..Machine::new(name.into(), MilliCpus::cores((2 * CORES).into()), Bytes::gib(1024))
        },
        rules: Default::default(),
        pool: None,
        runtime: Runtime::Docker,
        simulated: true,
        private_paths: true,
        notes: Vec::new(),
        problems: Vec::new(),
        condition: Default::default(),
    }
}
