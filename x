#!/usr/bin/env bash
# Builds, runs and tests Slotwise from a clone, installing whatever is missing.
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")"
. scripts/lib.sh

WASM=wasm32-unknown-unknown
EVERYDAY_SUITES=(rust parity browser)
SERVICE_SUITES=(standbys prometheus kubernetes docker package)
SLOW_SUITES=(postgres systemd numa)

usage() {
    cat <<END
./x up [FLAG...]     Build, and start the demo. Flags go to \`slotwise up\`
./x test             Run the suites that need no service: ${EVERYDAY_SUITES[*]}
./x test --services  Also those that install and start real ones: ${SERVICE_SUITES[*]}
./x test --all       Also the slowest: ${SLOW_SUITES[*]}
./x test SUITE [ARG...]
                     Run one suite. Arguments go to its test runner
./x bench [scheduler [TRACES]]
                     Measure the scheduler, on the traces in that folder or \$SLOTWISE_TRACES
./x bench editor [NODES [QUEUED]]
                     Measure typing in Chromium, against a busy pool
./x bench scale [--help]
                     Measure one server under 5,000 agents, 100,000 queued tasks and a long history
./x bench peers [--help]
                     Measure no-op jobs on Slotwise, HyperQueue, Slurm and HTCondor. Needs root
./x package          Build with optimisation, and pack that as a tarball and a .deb
./x lint             Check formatting, clippy's lints, the scripts' types and the licences
./x setup            Only install what a build needs, as before \`cargo install\`
END
}

has_wasm() { [ -d "$("$1" --print target-libdir --target $WASM 2>/dev/null)" ]; }

# Sets `wasm_bin` to the folder of a second toolchain, where the usual one cannot have the target.
# The build looks in the same places by itself.
setup() {
    has cargo || die "Rust is needed: see https://rustup.rs"
    need cc:build-essential
    need_node 18
    wasm_bin=
    if has_wasm rustc || { has rustup && rustup target add $WASM; }; then
        return
    fi
    local rustc=${SLOTWISE_WASM_RUSTC:-$cache/wasm-toolchain/bin/rustc} oldest
    oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    has_wasm "$rustc" || conda_install "$cache/wasm-toolchain" "rust>=$oldest" rust-std-$WASM ||
        die "Rust's $WASM target is needed. Install it, or install micromamba, which can fetch it"
    wasm_bin=$(dirname "$rustc")
}

up() {
    setup
    say "Building; the first time takes many minutes"
    # With --examples, dependencies get the features that they have in tests, so both share one build.
    "${cargo[@]}" build --locked --bins --examples
    local word
    for word; do
        case $word in --demo | --cluster | --cluster=*) exec "$(binary)" up "$@" ;; esac
    done
    exec "$(binary)" up --demo "$@"
}

need_browser() {
    # Playwright refuses Debian 12's.
    need_node 20
    need python3:python3
    [ -n "${CHROMIUM:-}" ] || has chromium-browser || has google-chrome || need chromium:chromium
    npm_install tests/browser
}

suite() {
    local name=$1
    shift
    say "Testing: $name"
    case $name in
    rust)
        need openssl:openssl
        need_python
        cargo_test "$@"
        ;;
    parity)
        # In the portal's own folder and profile, to share what it has compiled.
        local folder
        folder=$(target_folder)/wasm
        PATH=${wasm_bin:+$wasm_bin:}$PATH CARGO_TARGET_DIR=$folder RUSTC_WORKSPACE_WRAPPER= cargo rustc --locked \
            --package slotwise-parity --crate-type cdylib --target $WASM --profile wasm-dev
        SLOTWISE_PARITY_MODULE=$folder/$WASM/wasm-dev/slotwise_parity.wasm cargo_test --test parity "$@"
        ;;
    browser)
        need_browser
        npm_install app/editor
        npm --prefix app/editor run --silent test
        cargo_test --no-run --test e2e
        SLOTWISE=$(binary) npm --prefix tests/browser test -- "$@"
        ;;
    standbys) scripts/test-postgres postgres on_s3 standbys:: "$@" ;;
    *)
        [ -x "scripts/test-$name" ] ||
            die "there is no suite '$name': ${EVERYDAY_SUITES[*]} ${SERVICE_SUITES[*]} ${SLOW_SUITES[*]}"
        "scripts/test-$name" "$@"
        ;;
    esac
}

suites() {
    local name
    for name; do suite "$name"; done
}

run_tests() {
    setup
    # The suites spend much of their time waiting, so they run in rows, side by side.
    local own=(rust parity) rooted=() left=()
    case ${1:-} in
    "") left=("${SERVICE_SUITES[@]}" "${SLOW_SUITES[@]}") ;;
    --services) own+=(standbys prometheus) rooted=(kubernetes docker package) left=("${SLOW_SUITES[@]}") ;;
    --all) own+=(postgres prometheus) rooted=(kubernetes docker package systemd numa) ;;
    *) suite "$@"; return ;;
    esac
    need_browser
    # Two rows use these.
    [ $# = 0 ] || { need_minio; need_postgres; }
    cargo_test --no-run
    in_background suites browser
    in_background suites "${rooted[@]}"
    suites "${own[@]}"
    await_background
    say "Passed in $SECONDS s: browser ${own[*]} ${rooted[*]}"
    [ ${#left[@]} = 0 ] || say "Not run: ${left[*]} (./x test --all runs them)"
}

bench() {
    case ${1:-scheduler} in
    scheduler | editor | scale | peers) "bench_${1:-scheduler}" "${@:2}" ;;
    *) die "there is no benchmark '$1': scheduler editor scale peers" ;;
    esac
}

bench_scheduler() {
    has cargo || die "Rust is needed: see https://rustup.rs"
    local traces=${1:-${SLOTWISE_TRACES:-}}
    if [ -n "$traces" ]; then
        traces=$(cd "$caller" && cd "$traces" && pwd) || die "the traces' folder cannot be opened"
    else
        say "No traces were given, so only made-up workloads are measured: see docs/performance.md"
    fi
    SLOTWISE_TRACES=$traces cargo bench --locked --package slotwise-bench --package slotwise-scheduler \
        --bench '*'
}

# With the benchmarks' programs, so that all who call this share one build.
build_optimised() {
    setup
    say "Building with optimisation; the first time takes many minutes"
    "${cargo[@]}" build --locked --release --package slotwise --package slotwise-bench
    release=$(target_folder)/release
}

bench_editor() {
    need_browser
    build_optimised
    SLOTWISE=$release/slotwise node tests/browser/bench/editor.js "$@"
}

bench_scale() {
    build_optimised
    "$release/scale" "$@"
}

bench_peers() {
    build_optimised
    scripts/bench-peers "$release/peers" "$@"
}

package() {
    build_optimised
    scripts/package "$release/slotwise" "$(target_folder)/package"
}

lint() {
    setup
    say "Checking the format"
    cargo fmt --all --check
    say "Checking the scripts' types"
    local folder
    for folder in app/editor tests/browser; do
        npm_install $folder
        npm --prefix $folder run --silent check
    done
    has mypy || [ -x "$cache/mypy/bin/mypy" ] || pip_install "$cache/mypy" mypy
    PATH=$PATH:$cache/mypy/bin mypy --strict --ignore-missing-imports --cache-dir "$cache/mypy-cache" \
        agent/src crates/bench/src --explicit-package-bases
    say "Checking the licences"
    PATH=$PATH:$cache/deny/bin
    has cargo-deny || conda_install "$cache/deny" cargo-deny || cargo install --locked --root "$cache/deny" cargo-deny
    cargo-deny --locked check licenses
    say "Running clippy"
    # The first leaves out the tests that need services, and would override the second.
    local targets
    for targets in --all-targets '--test=*'; do
        if [ "${RUSTC_WORKSPACE_WRAPPER:-}" -ef scripts/clippy ]; then
            cargo_test --no-run "$targets"
        else
            "${cargo[@]}" clippy --locked --workspace "$targets" -- -D warnings
        fi
    done
    say "Running clippy on the browser's half"
    PATH=${wasm_bin:+$wasm_bin:}$PATH cargo clippy --locked --package slotwise-app --features hydrate,editor \
        --target $WASM -- -D warnings
}

case ${1:-} in
up) up "${@:2}" ;;
test) run_tests "${@:2}" ;;
bench) bench "${@:2}" ;;
package) package ;;
lint) lint ;;
setup) setup ;;
-h | --help | help) usage ;;
*) usage >&2; exit 2 ;;
esac
