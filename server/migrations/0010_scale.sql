-- The list of runs reads one index from its newest end, and tests the other filters on each entry.
-- With these columns it does so without looking up the runs that it passes over.
DROP INDEX runs_by_name;
CREATE INDEX runs_by_name ON runs (name, run_key, number, team_id);
DROP INDEX runs_by_status;
CREATE INDEX runs_by_status ON runs (status, run_key, team_id, user_id);
DROP INDEX runs_by_team;
CREATE INDEX runs_by_team ON runs (team_id, run_key, status, name, number);
DROP INDEX runs_by_user;
CREATE INDEX runs_by_user ON runs (user_id, run_key, team_id, status);
