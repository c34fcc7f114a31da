use std::process::Command;

/// The benchmark checks its own counts against the server's. It takes the `slotwise` beside it,
/// which a test of the whole workspace builds.
#[test]
fn the_scale_benchmark_runs_at_a_tiny_size() {
    let sizes = "--smoke --agents 6 --queued 30 --history 120 --teams 2 --seconds 1 --log-every 1";
    let output = Command::new(env!("CARGO_BIN_EXE_scale")).args(sizes.split(' ')).output().unwrap();
    let (report, errors) = (output.stdout.escape_ascii(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{report}\n{errors}");
    assert!(report.to_string().contains("6 agents; 120 ended runs"), "{report}");
}
