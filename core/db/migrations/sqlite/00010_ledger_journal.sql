-- +goose Up

-- The files in the ledger's store that list its unpublished deployments. Each covers
-- one page: a fixed range of their numbers.
CREATE TABLE ledger_journal (
    page        INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,             -- random, and new at each writing
    last_number INTEGER NOT NULL,          -- of the deployments in the file
    changes     INTEGER NOT NULL DEFAULT 0 -- to its deployments since it was written
);

-- Periods in which Freshet may have stored deployments with no journal, and whose rows
-- are lost. An entity file from then proves nothing.
CREATE TABLE ledger_gaps (
    began_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP NOT NULL
);
