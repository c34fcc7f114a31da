-- One schema for SQLite and PostgreSQL: every column is BIGINT or TEXT, moments are milliseconds
-- since the Unix epoch, and structured values are JSON text.

-- One row. `epoch` rises each time a server starts, and every transaction checks it.
CREATE TABLE cluster (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL
);

-- Who leads, on PostgreSQL. `expires_at` is by the database's clock. It is apart from `cluster`,
-- whose row a paused leader may hold locked. A backup leaves it out, and a restore leaves it be.
CREATE TABLE IF NOT EXISTS lease (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    epoch BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
INSERT INTO lease (only_row, epoch, expires_at) VALUES (1, 0, 0) ON CONFLICT DO NOTHING;

-- What all servers of this database must agree on: a check of the secret key, the mark of the
-- object store, and the admin's and the metrics' tokens, sealed.
CREATE TABLE cluster_facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE teams (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE users (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    unix_account TEXT,
    -- An Argon2id hash, in the PHC format.
    password TEXT,
    -- Who they are to an OpenID provider: its issuer, a space, and their subject.
    provider_identity TEXT,
    last_seen_at BIGINT,
    -- A removed user's row stays, so that their runs keep their name and nobody else can take it.
    removed_at BIGINT
);
CREATE UNIQUE INDEX users_by_provider_identity ON users (provider_identity);

CREATE TABLE memberships (
    user_id BIGINT NOT NULL REFERENCES users (id),
    team_id BIGINT NOT NULL REFERENCES teams (id),
    -- A user's first team is the one that they submit for by default.
    position BIGINT NOT NULL,
    role TEXT NOT NULL DEFAULT 'member',
    -- 1 if the provider's groups gave it, and so may take it away.
    from_provider BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (user_id, team_id)
);
CREATE INDEX memberships_by_team ON memberships (team_id);

-- API tokens, browser sessions and sign-in links. Only their SHA-256 is kept.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    user_id BIGINT NOT NULL REFERENCES users (id),
    name TEXT,
    -- The API token that a session was made from, and ends with.
    parent TEXT REFERENCES tokens (hash) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    last_used_at BIGINT,
    -- The admin who made it for someone else, and so knows it. It ends with their role.
    made_by BIGINT REFERENCES users (id),
    UNIQUE (user_id, name)
);

CREATE TABLE invitations (
    id TEXT PRIMARY KEY,
    -- The SHA-256 of the link's code.
    hash TEXT NOT NULL UNIQUE,
    team_id BIGINT NOT NULL REFERENCES teams (id),
    role TEXT NOT NULL,
    invitee TEXT NOT NULL,
    inviter_id BIGINT NOT NULL REFERENCES users (id),
    expires_at BIGINT NOT NULL
);

-- One row, if people can sign in with an OpenID provider.
CREATE TABLE provider (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    settings TEXT NOT NULL,
    -- The client's secret, encrypted.
    sealed TEXT
);

CREATE TABLE credentials (
    user_id BIGINT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    -- Encrypted with the key in the data folder.
    sealed TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (user_id, name)
);

CREATE TABLE team_credentials (
    team_id BIGINT NOT NULL REFERENCES teams (id),
    name TEXT NOT NULL,
    -- Encrypted with the key in the data folder.
    sealed TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (team_id, name)
);

CREATE TABLE audit (
    id BIGINT PRIMARY KEY,
    happened_at BIGINT NOT NULL,
    user_name TEXT,
    address TEXT,
    request TEXT NOT NULL,
    note TEXT NOT NULL,
    refused BIGINT NOT NULL
);
CREATE INDEX audit_by_user ON audit (user_name, id);
CREATE INDEX audit_by_time ON audit (happened_at);

CREATE TABLE pool_revisions (
    pool TEXT NOT NULL,
    revision BIGINT NOT NULL,
    -- Pools keep the order in which they were made: the first is the default.
    position BIGINT NOT NULL,
    config TEXT NOT NULL,
    author_id BIGINT NOT NULL REFERENCES users (id),
    created_at BIGINT NOT NULL,
    -- The pool file as it was written, as a JSON string. `config` is what it meant at the time.
    source TEXT NOT NULL DEFAULT '""',
    note TEXT,
    PRIMARY KEY (pool, revision)
);

-- What a pool's scheduler remembers of runs that are gone: usage for fair share, and
-- the workload for packing. Each record is the latest change of its kind.
CREATE TABLE pool_records (
    pool TEXT NOT NULL,
    kind TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (pool, kind)
);

-- Only their SHA-256 is kept.
CREATE TABLE join_tokens (
    hash TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- Each agent that has joined, with its credential's SHA-256. A revoked one stays, so that it can be
-- told why, and does not come back with the token that it first joined with.
CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    pool TEXT NOT NULL,
    offer TEXT NOT NULL,
    drains TEXT NOT NULL,
    -- Its agent's labels and its admins', apart. `offer` has the two together.
    labels TEXT NOT NULL DEFAULT '{}'
);

CREATE TABLE runs (
    run_key BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    number BIGINT NOT NULL,
    user_id BIGINT NOT NULL REFERENCES users (id),
    team_id BIGINT NOT NULL REFERENCES teams (id),
    pool TEXT NOT NULL,
    priority TEXT NOT NULL,
    labels TEXT NOT NULL,
    replicas BIGINT NOT NULL,
    gpu_millis BIGINT NOT NULL,
    submission_key TEXT,
    -- Of the submission, to tell a retry from another job sent under the same key.
    fingerprint TEXT,
    submitted_at BIGINT NOT NULL,
    status TEXT NOT NULL,
    started_at BIGINT,
    ended_at BIGINT,
    -- The scheduler's record.
    record TEXT,
    -- 1 until the run has ended and holds nothing: the runs that a starting server loads.
    live BIGINT NOT NULL,
    -- 1 once a task has been launched with its submitter's own credentials or Unix account.
    personal BIGINT NOT NULL DEFAULT 0,
    -- Over all of its attempts, once the run is no longer live.
    logs_size BIGINT NOT NULL DEFAULT 0,
    outputs_size BIGINT NOT NULL DEFAULT 0,
    -- The id of its job folder, until that is removed.
    folder TEXT,
    logs_removed_at BIGINT,
    outputs_removed_at BIGINT,
    folder_removed_at BIGINT,
    UNIQUE (user_id, submission_key)
);
CREATE INDEX runs_completed ON runs (team_id, name, run_key) WHERE status = 'COMPLETED';
CREATE INDEX runs_live ON runs (run_key) WHERE live = 1;
CREATE INDEX runs_by_pool ON runs (pool, run_key);
-- Each has only the runs that are yet to lose something, in the order in which they will. The first
-- words its condition apart, or SQLite would take it for the others' queries.
CREATE INDEX runs_ended ON runs (ended_at, run_key) WHERE live < 1;
CREATE INDEX runs_with_logs ON runs (ended_at, run_key, logs_size)
    WHERE live = 0 AND logs_removed_at IS NULL;
CREATE INDEX runs_with_outputs ON runs (ended_at, run_key, outputs_size)
    WHERE live = 0 AND outputs_removed_at IS NULL AND outputs_size > 0;
CREATE INDEX runs_with_folders ON runs (ended_at, run_key) WHERE live = 0 AND folder IS NOT NULL;
CREATE INDEX runs_by_folder ON runs (folder, live, ended_at) WHERE folder IS NOT NULL;
-- The list of runs reads one index from its newest end, and tests the other filters on each entry.
-- With these columns it does so without looking up the runs that it passes over.
CREATE INDEX runs_by_name ON runs (name, run_key, number, team_id);
CREATE INDEX runs_by_status ON runs (status, run_key, team_id, user_id);
CREATE INDEX runs_by_team ON runs (team_id, run_key, status, name, number);
CREATE INDEX runs_by_user ON runs (user_id, run_key, team_id, status);

-- Each name that a run has had. A search reads these, which are far fewer than the runs.
CREATE TABLE run_names (
    name TEXT PRIMARY KEY
);

CREATE TABLE run_labels (
    -- KEY=VALUE
    label TEXT NOT NULL,
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    PRIMARY KEY (label, run_key)
);
CREATE INDEX run_labels_by_run ON run_labels (run_key);

-- The large parts of a run, which never change and which a list of runs does not read.
CREATE TABLE run_specs (
    run_key BIGINT PRIMARY KEY REFERENCES runs (run_key),
    -- In the order of `run_groups`, so that a job's history is read without `job`.
    group_names TEXT NOT NULL,
    source TEXT NOT NULL,
    job TEXT NOT NULL,
    request TEXT NOT NULL
);

-- The earlier runs whose results a run has: as inputs, or as a restart that does not repeat them.
CREATE TABLE run_sources (
    source_key BIGINT NOT NULL,
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    is_restart BIGINT NOT NULL,
    PRIMARY KEY (source_key, run_key)
);
CREATE INDEX run_sources_by_run ON run_sources (run_key);

CREATE TABLE run_groups (
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    position BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_key, position)
);

-- A replica has a row only once something has happened to it.
CREATE TABLE replicas (
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    task BIGINT NOT NULL,
    replica BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_key, task, replica)
);

CREATE TABLE attempts (
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    task BIGINT NOT NULL,
    replica BIGINT NOT NULL,
    number BIGINT NOT NULL,
    record TEXT NOT NULL,
    simulated BIGINT NOT NULL,
    -- What the agent last reported.
    phase TEXT,
    -- Null until the attempt has ended.
    log_bytes BIGINT,
    output_bytes BIGINT,
    PRIMARY KEY (run_key, task, replica, number)
);

-- What an attempt used over time.
CREATE TABLE samples (
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    task BIGINT NOT NULL,
    replica BIGINT NOT NULL,
    number BIGINT NOT NULL,
    taken_at BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_key, task, replica, number, taken_at)
);

-- What stays of a run, so that its id and key are never used again, and the ledger can name it.
CREATE TABLE deleted_runs (
    run_key BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    number BIGINT NOT NULL,
    user_id BIGINT NOT NULL,
    team_id BIGINT NOT NULL,
    labels TEXT NOT NULL,
    submission_key TEXT,
    fingerprint TEXT,
    -- How long each of its groups took, if it completed.
    durations TEXT,
    deleted_at BIGINT NOT NULL
);
CREATE INDEX deleted_runs_by_name ON deleted_runs (name, number);
CREATE INDEX deleted_runs_by_key ON deleted_runs (user_id, submission_key)
    WHERE submission_key IS NOT NULL;
CREATE INDEX deleted_runs_completed ON deleted_runs (team_id, name, run_key)
    WHERE durations IS NOT NULL;

CREATE TABLE volumes (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- What each live attempt holds. Its row goes in the transaction that writes its ledger lines.
CREATE TABLE holdings (
    run_key BIGINT NOT NULL,
    task BIGINT NOT NULL,
    replica BIGINT NOT NULL,
    number BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_key, task, replica, number)
);

-- What ended attempts held: a line for each day (in UTC) and each set of rates. Lines never change.
-- Rates are in millionths of the currency, and null where none applied. GPU time is in thousandths
-- of a GPU times milliseconds.
CREATE TABLE ledger (
    run_key BIGINT NOT NULL,
    task BIGINT NOT NULL,
    replica BIGINT NOT NULL,
    number BIGINT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT NOT NULL,
    task_name TEXT NOT NULL,
    team_id BIGINT NOT NULL,
    user_id BIGINT NOT NULL,
    pool TEXT NOT NULL,
    platform TEXT NOT NULL,
    currency TEXT NOT NULL,
    gpu_hour BIGINT,
    cpu_hour BIGINT,
    memory_gib_hour BIGINT,
    gpu_millis BIGINT NOT NULL,
    cpu_millis BIGINT NOT NULL,
    memory_bytes BIGINT NOT NULL,
    gpu_measured BIGINT NOT NULL,
    gpu_busy BIGINT NOT NULL,
    PRIMARY KEY (run_key, task, replica, number, since)
);
CREATE INDEX ledger_by_time ON ledger (since, run_key, task, replica, number);

-- The ledger summed by day, so that a report's time does not grow with the number of runs.
-- `currency` is empty where no rates applied. `cost` is in millionths, and `cost_rest` in
-- 3,600,000ths of those, which keeps sums exact.
CREATE TABLE usage_days (
    day BIGINT NOT NULL,
    team_id BIGINT NOT NULL,
    user_id BIGINT NOT NULL,
    pool TEXT NOT NULL,
    platform TEXT NOT NULL,
    currency TEXT NOT NULL,
    cost BIGINT NOT NULL,
    cost_rest BIGINT NOT NULL,
    gpu_held BIGINT NOT NULL,
    gpu_measured BIGINT NOT NULL,
    gpu_busy BIGINT NOT NULL,
    PRIMARY KEY (day, team_id, user_id, pool, platform, currency)
);

-- The origins that webhooks may be sent to.
CREATE TABLE webhook_hosts (
    host TEXT PRIMARY KEY
);

CREATE TABLE webhooks (
    team_id BIGINT PRIMARY KEY REFERENCES teams (id) ON DELETE CASCADE,
    -- The URL, encrypted with the key in the data folder.
    sealed TEXT NOT NULL,
    host TEXT NOT NULL,
    statuses TEXT NOT NULL,
    -- The portal's URL for whoever set it, which links in messages begin with.
    portal TEXT NOT NULL,
    last_delivery TEXT
);

-- Messages that have yet to be delivered. Each is committed with the change that it tells of.
CREATE TABLE webhook_messages (
    run_key BIGINT NOT NULL,
    is_end BIGINT NOT NULL,
    team_id BIGINT NOT NULL REFERENCES webhooks (team_id) ON DELETE CASCADE,
    happened_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (run_key, is_end)
);
CREATE INDEX webhook_messages_in_order ON webhook_messages (team_id, happened_at, run_key, is_end);

-- Each row is one version, and never changes.
CREATE TABLE templates (
    team_id BIGINT NOT NULL REFERENCES teams (id),
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    note TEXT NOT NULL,
    author_id BIGINT NOT NULL REFERENCES users (id),
    published_at BIGINT NOT NULL,
    job TEXT NOT NULL,
    PRIMARY KEY (team_id, name, version)
);

-- Drafts that were shared by a link.
CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    team_id BIGINT NOT NULL REFERENCES teams (id),
    author_id BIGINT NOT NULL REFERENCES users (id),
    shared_at BIGINT NOT NULL,
    job TEXT NOT NULL
);
CREATE INDEX shares_by_author ON shares (author_id, shared_at);
CREATE INDEX shares_by_time ON shares (shared_at);

-- Every uploaded archive. Its row is written before its first byte is.
CREATE TABLE folders (
    id TEXT PRIMARY KEY,
    uploader_id BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    -- Null while a run has it. Zero if nobody can still mean to use it.
    loose_since BIGINT
);
CREATE INDEX folders_loose ON folders (loose_since, id) WHERE loose_since IS NOT NULL;

-- The folders that hold the stored files of a template's version, or of a shared draft.
CREATE TABLE template_folders (
    team_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (team_id, name, version, folder),
    FOREIGN KEY (team_id, name, version) REFERENCES templates (team_id, name, version) ON DELETE CASCADE
);
CREATE INDEX template_folders_by_folder ON template_folders (folder);

CREATE TABLE share_folders (
    share_id TEXT NOT NULL REFERENCES shares (id) ON DELETE CASCADE,
    folder TEXT NOT NULL,
    PRIMARY KEY (share_id, folder)
);
CREATE INDEX share_folders_by_folder ON share_folders (folder);

-- The times that an admin has set, in seconds. Null is for ever.
CREATE TABLE retention (
    kind TEXT PRIMARY KEY,
    keep_s BIGINT,
    -- In which it was set.
    epoch BIGINT NOT NULL
);

-- Objects to delete. A row is committed with the change that gives them up, and goes after they have.
CREATE TABLE litter (
    record TEXT PRIMARY KEY
);
