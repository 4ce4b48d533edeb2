-- +goose Up

ALTER TABLE syncs ADD COLUMN mirror BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE syncs ADD COLUMN verify BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE syncs ADD COLUMN into_folder BOOLEAN NOT NULL DEFAULT FALSE; -- a single file goes into destination_path
ALTER TABLE syncs ADD COLUMN max_delete TEXT NOT NULL DEFAULT '';
ALTER TABLE syncs ADD COLUMN bandwidth_limit INTEGER NOT NULL DEFAULT 0; -- bytes a second; 0 for none
ALTER TABLE syncs ADD COLUMN saved INTEGER NOT NULL DEFAULT 0;           -- the saved sync of which it is a run
ALTER TABLE syncs ADD COLUMN files_there INTEGER NOT NULL DEFAULT 0;     -- at a mirror's destination
ALTER TABLE syncs ADD COLUMN files_extra INTEGER NOT NULL DEFAULT 0;     -- of those, the ones that the source lacks
ALTER TABLE syncs ADD COLUMN files_deleted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE syncs ADD COLUMN empty_folders INTEGER NOT NULL DEFAULT 0;
ALTER TABLE syncs ADD COLUMN pace TEXT NOT NULL DEFAULT '{}';            -- JSON
CREATE UNIQUE INDEX syncs_of_saved ON syncs (saved) WHERE ended_at IS NULL AND saved <> 0 AND NOT dry_run;
CREATE INDEX syncs_by_saved ON syncs (saved, number);

-- How far a lease has come, on the first of its batches.
ALTER TABLE sync_batches ADD COLUMN files_under_way INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sync_batches ADD COLUMN bytes_under_way INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sync_batches_leased ON sync_batches (sync) WHERE claim <> '';

-- What a mirror deletes, the empty folders to make, and what a dry run would copy.
CREATE TABLE sync_changes (
    sync         INTEGER NOT NULL REFERENCES syncs ON DELETE CASCADE,
    action       TEXT NOT NULL,
    number       INTEGER NOT NULL,
    path         BLOB NOT NULL, -- in the destination
    type         INTEGER NOT NULL,
    size         INTEGER NOT NULL,
    modified     INTEGER NOT NULL, -- Unix nanoseconds, as is changed
    changed      INTEGER NOT NULL,
    shared_inode INTEGER NOT NULL,
    in_the_way   BOOLEAN NOT NULL,
    done         BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (sync, action, number)
);
CREATE INDEX sync_changes_in_the_way ON sync_changes (sync, number) WHERE in_the_way AND NOT done;

CREATE TABLE saved_syncs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL,
    request     TEXT NOT NULL, -- JSON
    schedule    TEXT NOT NULL, -- empty for one that runs only on demand
    time_zone   TEXT NOT NULL,
    paused      BOOLEAN NOT NULL,
    next_run_at TIMESTAMP,
    created_at  TIMESTAMP NOT NULL
);
