-- +goose Up

-- What operators have given up on: a destination's messages, or one subject.
CREATE TABLE dismissals (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at  TIMESTAMP NOT NULL,
    who         TEXT NOT NULL,
    address     TEXT NOT NULL, -- from which the request came
    reason      TEXT NOT NULL,
    destination TEXT NOT NULL, -- either this or the subject is empty
    subject     TEXT NOT NULL,
    messages    INTEGER NOT NULL DEFAULT 0
);
ALTER TABLE outbox_deliveries ADD COLUMN dismissal INTEGER; -- the last that took it in

-- The rows of one retry or replay share its time, which is how its outcome is counted.
ALTER TABLE outbox_destinations ADD COLUMN retried_at TIMESTAMP;
ALTER TABLE outbox_destinations ADD COLUMN failed_at TIMESTAMP; -- when the last pass that met a fault began
ALTER TABLE outbox_deliveries ADD COLUMN retried_at TIMESTAMP;
CREATE INDEX outbox_retried ON outbox_deliveries (retried_at) WHERE retried_at IS NOT NULL;
ALTER TABLE deployments ADD COLUMN replayed_at TIMESTAMP;
CREATE INDEX deployments_replayed ON deployments (replayed_at) WHERE replayed_at IS NOT NULL;
ALTER TABLE deployment_fetches ADD COLUMN tried_at TIMESTAMP;

ALTER TABLE syncs ADD COLUMN mended BOOLEAN NOT NULL DEFAULT FALSE; -- it failed, and later syncs did all that it left
ALTER TABLE sync_failures ADD COLUMN mended BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX syncs_unmended ON syncs (ended_at) WHERE status = 'Failed' AND NOT mended;

ALTER TABLE sources ADD COLUMN diffs_error TEXT NOT NULL DEFAULT ''; -- of the last check for daily diffs
ALTER TABLE sources ADD COLUMN diffs_failing_since TIMESTAMP;

ALTER TABLE task_progress ADD COLUMN downloading BOOLEAN NOT NULL DEFAULT FALSE; -- its round of the stage fetch has begun
ALTER TABLE task_progress ADD COLUMN advanced_at TIMESTAMP;  -- when its sequence last changed
ALTER TABLE task_progress ADD COLUMN caught_up_at TIMESTAMP; -- when it last had all that the feed had
UPDATE task_progress SET advanced_at = updated_at;
