-- +goose Up

-- The SQLite migration of the same name explains the columns.
CREATE TABLE ledger_journal (
    page        BIGINT PRIMARY KEY,
    name        TEXT NOT NULL,
    last_number BIGINT NOT NULL,
    changes     BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE ledger_gaps (
    began_at TIMESTAMPTZ NOT NULL,
    ended_at TIMESTAMPTZ NOT NULL
);
