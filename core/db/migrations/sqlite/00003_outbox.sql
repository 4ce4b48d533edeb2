-- +goose Up

CREATE TABLE outbox_deliveries (
    id          INTEGER PRIMARY KEY,
    destination TEXT NOT NULL,
    event       TEXT NOT NULL,
    subject     TEXT NOT NULL,
    message_id  TEXT NOT NULL,
    size        INTEGER NOT NULL, -- of the body
    state       TEXT NOT NULL,
    attempts    INTEGER NOT NULL DEFAULT 0,
    error       TEXT NOT NULL DEFAULT '',
    due_at      TIMESTAMP, -- set exactly while it is waiting
    created_at  TIMESTAMP NOT NULL,
    tried_at    TIMESTAMP,
    sent_at     TIMESTAMP -- set exactly when it is sent
);
-- Subjects come in random order, so their index holds nothing that changes.
CREATE INDEX outbox_by_subject ON outbox_deliveries (subject);
CREATE INDEX outbox_due ON outbox_deliveries (destination, due_at, id) WHERE state = 'waiting';
CREATE INDEX outbox_unsent ON outbox_deliveries (destination, state, created_at, id) WHERE sent_at IS NULL;
CREATE INDEX outbox_sent ON outbox_deliveries (sent_at) WHERE sent_at IS NOT NULL;

-- A body is kept until it is sent, apart from the row that changes.
CREATE TABLE outbox_bodies (
    delivery   INTEGER PRIMARY KEY REFERENCES outbox_deliveries ON DELETE CASCADE,
    attributes TEXT NOT NULL, -- as a query string
    body       BLOB NOT NULL
);

-- Ids are taken in blocks, so that both tables can be filled in bulk.
CREATE TABLE outbox_sequence (used INTEGER NOT NULL);
INSERT INTO outbox_sequence VALUES (0);

CREATE TABLE outbox_destinations (
    name         TEXT PRIMARY KEY,
    waiting      INTEGER NOT NULL,
    parked       INTEGER NOT NULL,
    paused_at    TIMESTAMP,
    error        TEXT NOT NULL DEFAULT '', -- why it is paused
    last_sent_at TIMESTAMP
);
