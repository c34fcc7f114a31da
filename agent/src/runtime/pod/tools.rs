//! A copy of this program that runs in any image, because it brings its own loader and libraries.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs, io};

use slotwise_api::Exec;

use crate::error::about;

pub const TOOLS_FOLDER: &str = "/.slotwise/tools";
/// The first argument of this program in each of its parts in a Pod. The second names the part.
pub const IN_POD: &str = "in-pod";

const LOADER: &str = "loader";
const PROGRAM: &str = "slotwise";

/// Copies every file that this process has mapped.
pub fn copy() -> io::Result<()> {
    let (maps, program) = (fs::read_to_string("/proc/self/maps")?, env::current_exe()?);
    let files: BTreeSet<_> =
        maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
    for file in files.into_iter().map(Path::new) {
        let name = match file.file_name().unwrap_or_default().to_string_lossy() {
            _ if file == program => PROGRAM.into(),
            name if name.starts_with("ld-") => LOADER.into(),
            name => name,
        };
        let copy = Path::new(TOOLS_FOLDER).join(&*name);
        fs::copy(file, &copy).map_err(about(copy.display()))?;
    }
    Ok(())
}

pub fn command(part: &str) -> Vec<String> {
    let [loader, program] = [LOADER, PROGRAM].map(|name| format!("{TOOLS_FOLDER}/{name}"));
    [&loader, "--library-path", TOOLS_FOLDER, &program, IN_POD, part].map(str::to_owned).into()
}

pub(super) fn exec(part: &str) -> Exec {
    Exec { command: command(part), terminal: None }
}
