# Shared by ./x and the scripts beside this file, which run from the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/slotwise
read -ra cargo <<<"${CARGO:-cargo}"

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { PATH=$PATH:/usr/sbin command -v "$1" >/dev/null; }
as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; elif has sudo; then sudo "$@"; else die "root or sudo is needed for: $*"; fi
}

# in_turn COMMAND...: for installing, which suites that run side by side must not do at once.
in_turn() {
    mkdir -p "$cache"
    { flock 9 && "$@" 9>&-; } 9>"$cache/installing"
}

# apt_install PACKAGE...: by their names in Debian.
apt_install() {
    [ $# -gt 0 ] || return 0
    has apt-get || die "install what Debian calls: $*"
    say "Installing $*"
    in_turn as_root apt-get update -qq
    in_turn as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# need COMMAND:PACKAGE...: installs the packages of the commands that are missing.
need() {
    local missing=() pair
    for pair; do has "${pair%:*}" || missing+=("${pair#*:}"); done
    apt_install "${missing[@]}"
}

# conda_install FOLDER PACKAGE...: from conda-forge. Fails if no conda client is there to do it.
conda_install() {
    local client folder=$1
    shift
    for client in micromamba mamba conda; do
        if has $client; then
            say "Installing $* in $folder"
            in_turn $client create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2
            return
        fi
    done
    return 1
}

# need_node MAJOR: Node.js of that version or a later one, with npm.
need_node() {
    is_recent() { [ "$(node --print 'parseInt(process.versions.node)' 2>/dev/null || echo 0)" -ge "$1" ]; }
    need npm:npm
    is_recent "$1" || PATH=$cache/node/bin:$PATH
    is_recent "$1" || conda_install "$cache/node" nodejs=22 ||
        die "this needs Node.js $1 or newer. Get it from https://nodejs.org, or install micromamba, which can fetch it"
}

# npm_install FOLDER: unless its packages are there and as new as its lock file.
npm_install() {
    [ "$1/node_modules/.package-lock.json" -nt "$1/package-lock.json" ] ||
        npm --prefix "$1" ci --no-audit --no-fund >&2
}

need_python() {
    need python3:python3
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
}

# pip_install FOLDER PACKAGE...: in a virtual environment.
pip_install() {
    need_python
    say "Installing ${*:2} in $1"
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: "${@:2}"
}

# Sets `postgres_bin` to the folder of the newest PostgreSQL server.
need_postgres() {
    newest() { { ls -dv /usr/lib/postgresql/*/bin/initdb || command -v initdb || true; } 2>/dev/null | tail -1; }
    [ -n "$(newest)" ] || apt_install postgresql
    export postgres_bin
    postgres_bin=$(dirname "$(newest)")
}

background=() background_logs=()

# in_background COMMAND...: keeps its output for await_background, and ends it if the script ends first.
in_background() {
    background_logs+=("$(mktemp)")
    # Job control gives it a process group, so that all that it has started can be ended.
    set -m
    "$@" >"${background_logs[-1]}" 2>&1 </dev/null &
    background+=($!)
    set +m
    trap 'kill -- "${background[@]/#/-}" 2>/dev/null || true; rm -f "${background_logs[@]}"' EXIT
}

# Stops at the first that has failed, so that its output is the last.
await_background() {
    local at status=0
    for at in "${!background[@]}"; do
        wait "${background[at]}" || status=$?
        cat "${background_logs[at]}"
        [ $status = 0 ] || return $status
    done
}

target_folder() {
    "${cargo[@]}" metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

# The debug binary, wherever cargo puts it.
binary() { echo "$(target_folder)/debug/slotwise"; }

# Every test run selects the whole workspace, so that they all share one build.
cargo_test() { "${cargo[@]}" test --locked --workspace "$@"; }

# test_program NAME: builds tests/NAME and prints where it is, to be run among its services.
test_program() {
    cargo_test --test "$1" --no-run --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\/deps\/'"$1"'-[^"]*\)".*/\1/p' | grep . ||
        die "the tests did not build"
}

# serve NAME 'READY' COMMAND...: starts a service, logging to $scratch, and waits until READY succeeds.
serve() {
    local name=$1 ready=$2
    shift 2
    "$@" >"$scratch/$name.log" 2>&1 &
    for _ in $(seq 600); do
        eval "$ready" >/dev/null 2>&1 && return
        kill -0 $! 2>/dev/null || break
        sleep 0.2
    done
    tail -20 "$scratch/$name.log" >&2
    die "$name did not start"
}

need_minio() {
    need curl:curl
    PATH=$PATH:$cache/minio/bin
    has minio || conda_install "$cache/minio" minio-server ||
        die "put minio on the PATH, or install micromamba, which can fetch it"
}

# start_minio PORT [HOST]: an S3 server, by default on loopback, with the bucket `tests` and the keys
# given here.
start_minio() {
    local address=${2:-127.0.0.1}:$1
    mkdir -p "$scratch/s3/tests"
    MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=s3-password MINIO_UPDATE=off MINIO_BROWSER=off \
        serve minio "curl -sf --noproxy '*' $address/minio/health/cluster" \
        minio server --address "$address" "$scratch/s3"
}
