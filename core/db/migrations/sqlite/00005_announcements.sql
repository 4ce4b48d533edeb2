-- +goose Up

ALTER TABLE tasks ADD COLUMN store TEXT NOT NULL DEFAULT ''; -- to which each version is copied
ALTER TABLE tasks ADD COLUMN store_error TEXT NOT NULL DEFAULT '';
-- The last version that was copied and announced. While it is behind, that is owed.
ALTER TABLE tasks ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;
