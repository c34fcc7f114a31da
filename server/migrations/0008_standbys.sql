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
