-- +goose Up

-- The SQLite migration of the same name explains the columns.
CREATE TABLE outbox_deliveries (
    id          BIGINT PRIMARY KEY,
    destination TEXT NOT NULL,
    event       TEXT NOT NULL,
    subject     TEXT NOT NULL,
    message_id  TEXT NOT NULL,
    size        BIGINT NOT NULL,
    state       TEXT NOT NULL,
    attempts    BIGINT NOT NULL DEFAULT 0,
    error       TEXT NOT NULL DEFAULT '',
    due_at      TIMESTAMPTZ,
    created_at  TIMESTAMPTZ NOT NULL,
    tried_at    TIMESTAMPTZ,
    sent_at     TIMESTAMPTZ
);
CREATE INDEX outbox_by_subject ON outbox_deliveries (subject);
CREATE INDEX outbox_due ON outbox_deliveries (destination, due_at, id) WHERE state = 'waiting';
CREATE INDEX outbox_unsent ON outbox_deliveries (destination, state, created_at, id) WHERE sent_at IS NULL;
CREATE INDEX outbox_sent ON outbox_deliveries (sent_at) WHERE sent_at IS NOT NULL;

CREATE TABLE outbox_bodies (
    delivery   BIGINT PRIMARY KEY REFERENCES outbox_deliveries ON DELETE CASCADE,
    attributes TEXT NOT NULL,
    body       BYTEA NOT NULL
);

CREATE TABLE outbox_sequence (used BIGINT NOT NULL);
INSERT INTO outbox_sequence VALUES (0);

CREATE TABLE outbox_destinations (
    name         TEXT PRIMARY KEY,
    waiting      BIGINT NOT NULL,
    parked       BIGINT NOT NULL,
    paused_at    TIMESTAMPTZ,
    error        TEXT NOT NULL DEFAULT '',
    last_sent_at TIMESTAMPTZ
);
