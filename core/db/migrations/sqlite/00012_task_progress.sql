-- +goose Up

-- The table tasks keeps what users asked for. Leases and progress, which change with
-- every update, get rows of their own.
CREATE TABLE task_progress (
    task_id       INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    sources       TEXT NOT NULL DEFAULT '', -- a line each; empty until they are chosen
    fingerprint   TEXT NOT NULL DEFAULT '', -- of what the file was cut from; if that differs now, it is cut again
    version       INTEGER NOT NULL DEFAULT 0,
    version_floor INTEGER NOT NULL DEFAULT 0, -- numbers up to this may have been given out before a restore
    sequence      INTEGER NOT NULL DEFAULT 0,
    data_time     TIMESTAMP,
    checked_at    TIMESTAMP,
    updated_at    TIMESTAMP,
    runs          INTEGER NOT NULL DEFAULT 0,
    runtime       INTEGER NOT NULL DEFAULT 0, -- of all runs, in milliseconds
    fetched       INTEGER NOT NULL DEFAULT 0, -- of the source that it waits for
    fetch_size    INTEGER NOT NULL DEFAULT 0,
    missing_nodes INTEGER NOT NULL DEFAULT 0,
    outside       BOOLEAN NOT NULL DEFAULT FALSE, -- its sources have nothing there
    uncovered     TEXT NOT NULL DEFAULT '', -- a point of the area that no source holds
    superseded    BOOLEAN NOT NULL DEFAULT FALSE, -- the file is of a former area or strategy
    error         TEXT NOT NULL DEFAULT '',
    failed        BOOLEAN NOT NULL DEFAULT FALSE,
    failures      INTEGER NOT NULL DEFAULT 0, -- in a row
    store_error   TEXT NOT NULL DEFAULT '',
    announced     INTEGER NOT NULL DEFAULT 0, -- the last version that was copied and announced
    next_run_at   TIMESTAMP, -- NULL is at once, or whenever the present claim decides
    asked_at      TIMESTAMP,
    claim         TEXT NOT NULL DEFAULT '', -- the round that alone may work on the task
    stage         TEXT NOT NULL DEFAULT '', -- of that round
    revoked       BOOLEAN NOT NULL DEFAULT FALSE -- the task changed under that round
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
