-- +goose Up

-- The processes that are alive. The one with the lowest number leads.
CREATE TABLE nodes (
    number      BIGINT GENERATED ALWAYS AS IDENTITY,
    id          TEXT PRIMARY KEY, -- new each time that a process joins
    seat        TEXT NOT NULL,
    seat_number INTEGER NOT NULL,
    process     TEXT NOT NULL,    -- the application_name of its connections
    host        TEXT NOT NULL,
    public_url  TEXT NOT NULL,
    joined_at   TIMESTAMPTZ NOT NULL,
    beat_at     TIMESTAMPTZ NOT NULL DEFAULT now() -- by the database's clock, the one that all share
);

-- What any node must know, whichever does the work.
ALTER TABLE tasks ADD COLUMN fetched BIGINT NOT NULL DEFAULT 0; -- of the source that it waits for
ALTER TABLE tasks ADD COLUMN fetch_size BIGINT NOT NULL DEFAULT 0;
ALTER TABLE outbox_destinations ADD COLUMN probes_asked BIGINT NOT NULL DEFAULT 0;

-- The next version's number is above this. A restore raises it past those that were lost.
ALTER TABLE tasks ADD COLUMN version_floor BIGINT NOT NULL DEFAULT 0;
