-- +goose Up

CREATE TABLE syncs (
    number           INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT NOT NULL UNIQUE,
    deletion         BOOLEAN NOT NULL, -- of destination_path, instead of a copy
    source           TEXT NOT NULL,
    path             TEXT NOT NULL,
    destination      TEXT NOT NULL,
    destination_path TEXT NOT NULL,
    batch_size       INTEGER NOT NULL,
    max_concurrency  INTEGER NOT NULL,
    dry_run          BOOLEAN NOT NULL,
    model            TEXT NOT NULL, -- Store Trigger's modelId, or empty
    product          TEXT NOT NULL, -- its productName, or empty

    external         BOOLEAN NOT NULL,               -- a Job Manager's workers do it
    offered          BOOLEAN NOT NULL DEFAULT FALSE, -- so it may have the job though remote_id is empty
    remote_id        TEXT NOT NULL DEFAULT '',

    status           TEXT NOT NULL,
    stage            TEXT NOT NULL, -- kept after the end, for a retry to start from
    reason           TEXT NOT NULL DEFAULT '',
    warning          TEXT NOT NULL DEFAULT '',
    planner          TEXT NOT NULL DEFAULT '', -- the attempt that alone may create batches
    round            INTEGER NOT NULL DEFAULT 1, -- goes up with each retry
    fresh            BOOLEAN NOT NULL DEFAULT FALSE, -- the destination was empty

    batches          INTEGER NOT NULL DEFAULT 0,
    batches_done     INTEGER NOT NULL DEFAULT 0,
    batches_failed   INTEGER NOT NULL DEFAULT 0,
    files_listed     INTEGER NOT NULL DEFAULT 0,
    files_excluded   INTEGER NOT NULL DEFAULT 0,
    files_total      INTEGER NOT NULL DEFAULT 0,
    files_copied     INTEGER NOT NULL DEFAULT 0,
    files_skipped    INTEGER NOT NULL DEFAULT 0,
    files_failed     INTEGER NOT NULL DEFAULT 0,
    files_missing    INTEGER NOT NULL DEFAULT 0,
    bytes_total      INTEGER NOT NULL DEFAULT 0,
    bytes_copied     INTEGER NOT NULL DEFAULT 0,
    bytes_skipped    INTEGER NOT NULL DEFAULT 0,

    created_at       TIMESTAMP NOT NULL,
    started_at       TIMESTAMP, -- of the copying
    ended_at         TIMESTAMP
);
CREATE UNIQUE INDEX syncs_of_model ON syncs (model) WHERE ended_at IS NULL AND model <> '';
CREATE UNIQUE INDEX syncs_of_product ON syncs (product) WHERE ended_at IS NULL AND product <> '';
CREATE INDEX syncs_by_remote_id ON syncs (remote_id);
CREATE INDEX syncs_by_model ON syncs (model, number);
CREATE INDEX syncs_by_status ON syncs (status, number);

-- This and sync_batch_files keep large values out of rows that change often.
CREATE TABLE sync_orders (
    sync INTEGER PRIMARY KEY REFERENCES syncs ON DELETE CASCADE,
    body TEXT NOT NULL -- JSON
);

CREATE TABLE sync_batches (
    sync         INTEGER NOT NULL REFERENCES syncs ON DELETE CASCADE,
    number       INTEGER NOT NULL,
    status       TEXT NOT NULL,
    files        INTEGER NOT NULL,
    files_failed INTEGER NOT NULL DEFAULT 0,
    attempts     INTEGER NOT NULL DEFAULT 0,
    due_at       TIMESTAMP,
    lane         TEXT NOT NULL DEFAULT '',
    claim        TEXT NOT NULL DEFAULT '', -- also names the temporary files
    PRIMARY KEY (sync, number)
);
CREATE INDEX sync_batches_by_status ON sync_batches (sync, status, number);

CREATE TABLE sync_batch_files (
    sync  INTEGER NOT NULL REFERENCES syncs ON DELETE CASCADE,
    batch INTEGER NOT NULL,
    files BLOB NOT NULL, -- those that are not at the destination yet
    PRIMARY KEY (sync, batch)
);

CREATE TABLE sync_failures (
    sync   INTEGER NOT NULL REFERENCES syncs ON DELETE CASCADE,
    path   BLOB NOT NULL,
    batch  INTEGER NOT NULL, -- 0 for a file that is in none
    reason TEXT NOT NULL,
    PRIMARY KEY (sync, batch, path)
);
