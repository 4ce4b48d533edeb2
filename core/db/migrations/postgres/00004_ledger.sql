-- +goose Up

-- The SQLite migration of the same name explains the columns.
CREATE TABLE deployments (
    number           BIGINT PRIMARY KEY,
    entity_id        TEXT COLLATE "C" NOT NULL UNIQUE,
    entity_type      TEXT NOT NULL,
    entity_timestamp BIGINT NOT NULL,
    state            TEXT NOT NULL,
    reason           TEXT NOT NULL DEFAULT '',
    round            BIGINT NOT NULL DEFAULT 0,
    created_at       TIMESTAMPTZ NOT NULL,
    stored_at        TIMESTAMPTZ,
    published_at     TIMESTAMPTZ
);
CREATE INDEX deployments_stranded ON deployments (number) WHERE published_at IS NULL;
CREATE INDEX deployments_stranded_by_state ON deployments (state, number) WHERE published_at IS NULL;
CREATE INDEX deployments_stranded_by_type ON deployments (entity_type, number) WHERE published_at IS NULL;
CREATE INDEX deployments_by_type ON deployments (entity_type, number);

CREATE TABLE deployment_announcements (
    number   BIGINT PRIMARY KEY,
    servers  TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    body     BYTEA NOT NULL
);

CREATE TABLE deployment_pointers (
    pointer TEXT NOT NULL,
    number  BIGINT NOT NULL,
    PRIMARY KEY (pointer, number)
);

CREATE TABLE deployment_fetches (
    number    BIGINT NOT NULL,
    server    TEXT NOT NULL,
    announced BOOLEAN NOT NULL,
    due_at    TIMESTAMPTZ,
    attempts  BIGINT NOT NULL DEFAULT 0,
    refusals  BIGINT NOT NULL DEFAULT 0,
    error     TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (number, server)
);
CREATE INDEX deployment_fetches_due ON deployment_fetches (server, due_at, number);

CREATE TABLE ledger_counts (
    state TEXT PRIMARY KEY,
    total BIGINT NOT NULL
);

CREATE TABLE ledger_minutes (
    minute    BIGINT PRIMARY KEY,
    published BIGINT NOT NULL
);

CREATE TABLE ledger_snapshots (
    hash       TEXT PRIMARY KEY,
    created_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE ledger_lookalikes (
    hash TEXT PRIMARY KEY
);

CREATE TABLE catalysts (
    url             TEXT PRIMARY KEY,
    cursor_time     BIGINT,
    cursor_id       TEXT NOT NULL DEFAULT '',
    checked_at      TIMESTAMPTZ,
    poll_error      TEXT NOT NULL DEFAULT '',
    snapshots_error TEXT NOT NULL DEFAULT ''
);
