//! Memory, storage and volumes.

use nix::unistd::geteuid;

use super::as_each_user;
use crate::support::{Gate, Site, assert_contains};
use crate::{TWO_NODES, job, submit_script, task, workflow};

#[test]
fn memory_is_limited_or_else_the_node_says_that_it_is_not() {
    as_each_user(
        |_| {},
        |site| {
            let id = submit_script(
                site,
                "greedy",
                0,
                "head -c 400M /dev/zero | tail | wc -c; exit ${PIPESTATUS[1]}",
            );
            if site.nodes()[0].notes.concat().contains("emory limits are not enforced") {
                assert_eq!(site.output(&id), "419430400\n");
            } else {
                assert_contains(&site.failure(&id), "out of memory: the limit is 256Mi");
            }
            let shm = submit_script(site, "shm", 0, "df -BM --output=size /dev/shm | xargs");
            assert_eq!(site.output(&shm), "1M-blocks 256M\n");
        },
    );
}

#[test]
fn a_task_is_held_to_the_storage_that_it_states() {
    let site = Site::up(TWO_NODES);
    let gate = Gate::new();
    let submit = |script: &str| {
        let path = workflow(&site, "writer", 0, &[task("t", script, "")]);
        site.write(&path, &site.read(&path).replace("cpu: 1", "cpu: 1, storage: 4Mi"));
        site.submit(&path)
    };
    let fill = "head -c 3M /dev/zero | tee /tmp/a > {{output}}/b";
    for script in [fill, &format!("{fill}; {}", gate.wait_command())] {
        assert_contains(&site.failure(&submit(script)), "storage is limited to 4Mi, and holds 6");
    }
    if geteuid().is_root() {
        let disguised = "mkdir /hide; head -c 6M /dev/zero > /hide/a; chmod 1500 /hide";
        assert_contains(
            &site.failure(&submit(disguised)),
            "storage is limited to 4Mi, and holds 6",
        );
    }
    let linked = "head -c 3M /dev/zero > /tmp/a; ln /tmp/a /tmp/b; ln -s /usr /tmp/c; truncate -s 1G /tmp/d; echo fits";
    assert_eq!(site.output(&submit(linked)), "fits\n");
}

#[test]
fn a_volume_is_held_to_its_size() {
    let site = Site::up(TWO_NODES);
    let gate = Gate::new();
    let script = format!("head -c 12M /dev/zero > /home/big; {}", gate.wait_command());
    job(&site, "hoard", 0, &script, "replicas: 1\nshared_volume: {size: 10Mi}");
    assert_contains(&site.failure(&site.submit("hoard")), "the shared volume is limited to 10Mi");
}
