//! The `nvidia-smi` of a simulated node.

use std::path::Path;

use slotwise_api::shell_word;
use slotwise_slots::Gpu;
use slotwise_units::GpuUuid;

use crate::runtime::GivenFile;

pub const TOOLS_PATH: &str = "/osmo/bin";

/// A script that lists the granted GPUs as `nvidia-smi -L` does, whatever its arguments.
pub fn nvidia_smi(known: &[Gpu], granted: &[GpuUuid]) -> GivenFile {
    let mut lines =
        vec!["This node is simulated: it has no driver, and these GPUs do not exist.".to_owned()];
    for (index, uuid) in granted.iter().enumerate() {
        let model = known.iter().find(|gpu| gpu.uuid == *uuid).map_or("GPU", |gpu| &gpu.model);
        lines.push(format!("GPU {index}: {model} (UUID: {uuid})"));
    }
    if granted.is_empty() {
        lines.push("This task was given none.".to_owned());
    }
    let quoted: Vec<_> = lines.iter().map(|line| shell_word(line)).collect();
    let script = format!("#!/bin/sh\nprintf '%s\\n' {}\n", quoted.join(" "));
    GivenFile {
        path: Path::new(TOOLS_PATH).join("nvidia-smi"),
        contents: script.into_bytes(),
        secret: false,
    }
}
