-- +goose Up

CREATE TABLE deployments (
    number           INTEGER PRIMARY KEY,
    entity_id        TEXT NOT NULL UNIQUE,
    entity_type      TEXT NOT NULL,
    entity_timestamp INTEGER NOT NULL, -- Unix milliseconds
    state            TEXT NOT NULL,
    reason           TEXT NOT NULL DEFAULT '',
    round            INTEGER NOT NULL DEFAULT 0, -- replays after it was published
    created_at       TIMESTAMP NOT NULL,
    stored_at        TIMESTAMP,
    published_at     TIMESTAMP
);
CREATE INDEX deployments_stranded ON deployments (number) WHERE published_at IS NULL;
CREATE INDEX deployments_stranded_by_state ON deployments (state, number) WHERE published_at IS NULL;
CREATE INDEX deployments_stranded_by_type ON deployments (entity_type, number) WHERE published_at IS NULL;
CREATE INDEX deployments_by_type ON deployments (entity_type, number);

-- What the messages are built from. Rows taken over from deployments-to-sqs have none.
CREATE TABLE deployment_announcements (
    number   INTEGER PRIMARY KEY,
    servers  TEXT NOT NULL, -- a line each
    snapshot TEXT NOT NULL, -- its hash, or empty for a pointer change
    body     BLOB NOT NULL  -- the row as served, but for the value of its metadata
);

CREATE TABLE deployment_pointers (
    pointer TEXT NOT NULL, -- in lower case
    number  INTEGER NOT NULL,
    PRIMARY KEY (pointer, number)
) WITHOUT ROWID;

-- A server that may have the files of a deployment that is not stored yet.
CREATE TABLE deployment_fetches (
    number    INTEGER NOT NULL,
    server    TEXT NOT NULL,
    announced BOOLEAN NOT NULL,
    due_at    TIMESTAMP, -- NULL once it is known to lack them
    attempts  INTEGER NOT NULL DEFAULT 0,
    refusals  INTEGER NOT NULL DEFAULT 0,
    error     TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (number, server)
) WITHOUT ROWID;
CREATE INDEX deployment_fetches_due ON deployment_fetches (server, due_at, number);

-- Counting millions of rows is too slow for a live page.
CREATE TABLE ledger_counts (
    state TEXT PRIMARY KEY,
    total INTEGER NOT NULL
);

CREATE TABLE ledger_minutes (
    minute    INTEGER PRIMARY KEY, -- since 1970
    published INTEGER NOT NULL
);

-- Those whose every deployment has been recorded.
CREATE TABLE ledger_snapshots (
    hash       TEXT PRIMARY KEY,
    created_at TIMESTAMP NOT NULL
);

-- Content files that look like entities. That they are in storage proves nothing.
CREATE TABLE ledger_lookalikes (
    hash TEXT PRIMARY KEY
);

CREATE TABLE catalysts (
    url             TEXT PRIMARY KEY,
    cursor_time     INTEGER, -- NULL until it has listed its snapshots
    cursor_id       TEXT NOT NULL DEFAULT '',
    checked_at      TIMESTAMP,
    poll_error      TEXT NOT NULL DEFAULT '',
    snapshots_error TEXT NOT NULL DEFAULT ''
);
