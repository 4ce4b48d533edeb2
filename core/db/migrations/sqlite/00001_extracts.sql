-- +goose Up

-- The columns in camel case keep the names that Real-time OSM gave them.
CREATE TABLE tasks (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    name            TEXT NOT NULL,
    url             TEXT NOT NULL DEFAULT '', -- below the public URL
    box             TEXT NOT NULL,            -- if the coverage is one: unlike a polygon, it includes its edges
    region          TEXT NOT NULL,            -- if the coverage is one
    strategy        TEXT NOT NULL,
    updateInterval  INTEGER NOT NULL,         -- seconds; 0 goes by the file's size
    paused          BOOLEAN NOT NULL,
    addedDate       TIMESTAMP NOT NULL,
    expirationDate  TIMESTAMP,
    remove_at       TIMESTAMP,                -- of the files, after expiry

    sources         TEXT NOT NULL,            -- a line each; empty until they are chosen
    basis           TEXT NOT NULL DEFAULT '', -- what the file was cut from; if that differs now, it is cut again
    version         INTEGER NOT NULL DEFAULT 0,
    sequence        INTEGER NOT NULL DEFAULT 0,
    data_time       TIMESTAMP,
    missing_nodes   INTEGER NOT NULL DEFAULT 0,
    outside         BOOLEAN NOT NULL DEFAULT FALSE, -- its sources have nothing there
    checked_at      TIMESTAMP,
    lastUpdated     TIMESTAMP,
    averageRuntime  INTEGER,
    runs            INTEGER NOT NULL DEFAULT 0,
    runtime         INTEGER NOT NULL DEFAULT 0, -- of all runs, in milliseconds

    error           TEXT NOT NULL DEFAULT '',
    failed          BOOLEAN NOT NULL DEFAULT FALSE,
    failures        INTEGER NOT NULL DEFAULT 0, -- in a row

    next_run_at     TIMESTAMP,                -- NULL is at once, or whenever the present claim decides
    asked_at        TIMESTAMP,
    claim           TEXT NOT NULL DEFAULT '', -- the round that alone may work on the task
    stage           TEXT NOT NULL DEFAULT '', -- of that round
    revoked         BOOLEAN NOT NULL DEFAULT FALSE, -- the task changed under that round

    reshaped        INTEGER NOT NULL DEFAULT 0, -- times that the coverage has changed
    sketch          TEXT NOT NULL,            -- of the coverage, for the map of all tasks
    coverage        TEXT NOT NULL -- WKT; last, so that reading the rest does not page through it
);

CREATE TABLE taskstats (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    timestamp TIMESTAMP NOT NULL,
    taskID    INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    timing    INTEGER NOT NULL -- milliseconds
);
CREATE INDEX taskstats_by_task ON taskstats (taskID, id);

CREATE TABLE task_versions (
    task_id      INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number       INTEGER NOT NULL, -- also the sequence in the task's own feed
    name         TEXT NOT NULL,    -- of its file and its diff
    has_file     BOOLEAN NOT NULL,
    size         INTEGER NOT NULL,
    diff_size    INTEGER NOT NULL, -- 0 if there is no diff
    md5          TEXT NOT NULL DEFAULT '',
    sequence     INTEGER NOT NULL,
    data_time    TIMESTAMP NOT NULL,
    published_at TIMESTAMP NOT NULL,
    nodes        INTEGER NOT NULL,
    ways         INTEGER NOT NULL,
    relations    INTEGER NOT NULL,
    created      INTEGER NOT NULL,
    modified     INTEGER NOT NULL,
    deleted      INTEGER NOT NULL,
    PRIMARY KEY (task_id, number)
);
CREATE INDEX task_versions_with_file ON task_versions (task_id, number) WHERE has_file;

CREATE TABLE sources (
    id              TEXT PRIMARY KEY,
    generation      INTEGER NOT NULL, -- names its file; 0 is the operator's own
    origin          TEXT NOT NULL,    -- which download, or which file of the operator's, it stems from
    sequence        INTEGER NOT NULL, -- in the region's own feed
    data_time       TIMESTAMP NOT NULL,
    feed_url        TEXT NOT NULL,    -- of the next two; empty until they are known
    planet_sequence INTEGER NOT NULL,
    planet_time     TIMESTAMP
);

CREATE TABLE source_downloads (
    source_id  TEXT NOT NULL,
    started_at TIMESTAMP NOT NULL
);
