-- +goose Up

-- What any node must know, whichever does the work.
ALTER TABLE tasks ADD COLUMN fetched INTEGER NOT NULL DEFAULT 0; -- of the source that it waits for
ALTER TABLE tasks ADD COLUMN fetch_size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox_destinations ADD COLUMN probes_asked INTEGER NOT NULL DEFAULT 0;

-- The next version's number is above this. A restore raises it past those that were lost.
ALTER TABLE tasks ADD COLUMN version_floor INTEGER NOT NULL DEFAULT 0;
