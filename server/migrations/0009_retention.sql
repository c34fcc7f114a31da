-- The times that an admin has set, in seconds. Null is for ever.
CREATE TABLE retention (
    kind TEXT PRIMARY KEY,
    keep_s BIGINT,
    -- In which it was set.
    epoch BIGINT NOT NULL
);

-- Over all of its attempts, once the run is no longer live.
ALTER TABLE runs ADD COLUMN logs_size BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN outputs_size BIGINT NOT NULL DEFAULT 0;
-- The id of its job folder, until that is removed.
ALTER TABLE runs ADD COLUMN folder TEXT;
ALTER TABLE runs ADD COLUMN logs_removed_at BIGINT;
ALTER TABLE runs ADD COLUMN outputs_removed_at BIGINT;
ALTER TABLE runs ADD COLUMN folder_removed_at BIGINT;
-- Each has only the runs that are yet to lose something, in the order in which they will. The first
-- words its condition apart, or SQLite would take it for the others' queries.
CREATE INDEX runs_ended ON runs (ended_at, run_key) WHERE live < 1;
CREATE INDEX runs_with_logs ON runs (ended_at, run_key, logs_size)
    WHERE live = 0 AND logs_removed_at IS NULL;
CREATE INDEX runs_with_outputs ON runs (ended_at, run_key, outputs_size)
    WHERE live = 0 AND outputs_removed_at IS NULL AND outputs_size > 0;
CREATE INDEX runs_with_folders ON runs (ended_at, run_key) WHERE live = 0 AND folder IS NOT NULL;
CREATE INDEX runs_by_folder ON runs (folder, live, ended_at) WHERE folder IS NOT NULL;

-- The earlier runs whose results a run has: as inputs, or as a restart that does not repeat them.
CREATE TABLE run_sources (
    source_key BIGINT NOT NULL,
    run_key BIGINT NOT NULL REFERENCES runs (run_key),
    is_restart BIGINT NOT NULL,
    PRIMARY KEY (source_key, run_key)
);
CREATE INDEX run_sources_by_run ON run_sources (run_key);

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

-- Objects to delete. A row is committed with the change that gives them up, and goes after they have.
CREATE TABLE litter (
    record TEXT PRIMARY KEY
);

CREATE INDEX run_labels_by_run ON run_labels (run_key);
CREATE INDEX audit_by_time ON audit (happened_at);
CREATE INDEX shares_by_time ON shares (shared_at);
