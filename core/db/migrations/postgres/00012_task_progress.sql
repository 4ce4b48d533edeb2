-- +goose Up

-- The SQLite migration of the same name explains the columns.
CREATE TABLE task_progress (
    task_id       BIGINT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    sources       TEXT NOT NULL DEFAULT '',
    fingerprint   TEXT NOT NULL DEFAULT '',
    version       BIGINT NOT NULL DEFAULT 0,
    version_floor BIGINT NOT NULL DEFAULT 0,
    sequence      BIGINT NOT NULL DEFAULT 0,
    data_time     TIMESTAMPTZ,
    checked_at    TIMESTAMPTZ,
    updated_at    TIMESTAMPTZ,
    runs          BIGINT NOT NULL DEFAULT 0,
    runtime       BIGINT NOT NULL DEFAULT 0,
    fetched       BIGINT NOT NULL DEFAULT 0,
    fetch_size    BIGINT NOT NULL DEFAULT 0,
    missing_nodes BIGINT NOT NULL DEFAULT 0,
    outside       BOOLEAN NOT NULL DEFAULT FALSE,
    uncovered     TEXT NOT NULL DEFAULT '',
    superseded    BOOLEAN NOT NULL DEFAULT FALSE,
    error         TEXT NOT NULL DEFAULT '',
    failed        BOOLEAN NOT NULL DEFAULT FALSE,
    failures      BIGINT NOT NULL DEFAULT 0,
    store_error   TEXT NOT NULL DEFAULT '',
    announced     BIGINT NOT NULL DEFAULT 0,
    next_run_at   TIMESTAMPTZ,
    asked_at      TIMESTAMPTZ,
    claim         TEXT NOT NULL DEFAULT '',
    stage         TEXT NOT NULL DEFAULT '',
    revoked       BOOLEAN NOT NULL DEFAULT FALSE
);

INSERT INTO task_progress (task_id, sources, fingerprint, version, version_floor, sequence, data_time, checked_at, updated_at, runs,
    runtime, fetched, fetch_size, missing_nodes, outside, uncovered, superseded, error, failed,
    failures, store_error, announced, next_run_at, asked_at, claim, stage, revoked)
SELECT id, sources, basis, version, version_floor, sequence, data_time, checked_at, lastUpdated, runs, runtime,
    fetched, fetch_size, missing_nodes, outside, uncovered, superseded, error, failed, failures,
    store_error, announced, next_run_at, asked_at, claim, stage, revoked FROM tasks;

ALTER TABLE tasks DROP COLUMN sources;
ALTER TABLE tasks DROP COLUMN basis;
ALTER TABLE tasks DROP COLUMN version;
ALTER TABLE tasks DROP COLUMN version_floor;
ALTER TABLE tasks DROP COLUMN sequence;
ALTER TABLE tasks DROP COLUMN data_time;
ALTER TABLE tasks DROP COLUMN checked_at;
ALTER TABLE tasks DROP COLUMN lastUpdated;
ALTER TABLE tasks DROP COLUMN runs;
ALTER TABLE tasks DROP COLUMN runtime;
ALTER TABLE tasks DROP COLUMN fetched;
ALTER TABLE tasks DROP COLUMN fetch_size;
ALTER TABLE tasks DROP COLUMN missing_nodes;
ALTER TABLE tasks DROP COLUMN outside;
ALTER TABLE tasks DROP COLUMN uncovered;
ALTER TABLE tasks DROP COLUMN superseded;
ALTER TABLE tasks DROP COLUMN error;
ALTER TABLE tasks DROP COLUMN failed;
ALTER TABLE tasks DROP COLUMN failures;
ALTER TABLE tasks DROP COLUMN store_error;
ALTER TABLE tasks DROP COLUMN announced;
ALTER TABLE tasks DROP COLUMN next_run_at;
ALTER TABLE tasks DROP COLUMN asked_at;
ALTER TABLE tasks DROP COLUMN claim;
ALTER TABLE tasks DROP COLUMN stage;
ALTER TABLE tasks DROP COLUMN revoked;
ALTER TABLE tasks DROP COLUMN averageRuntime;
