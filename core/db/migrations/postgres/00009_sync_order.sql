-- +goose Up

-- A batch that holds tilesets waits for all batches up to this number.
ALTER TABLE sync_batches ADD COLUMN waits_for BIGINT NOT NULL DEFAULT 0;
