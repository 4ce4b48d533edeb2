-- +goose Up

-- The SQLite migration of the same name explains the columns.
ALTER TABLE tasks ADD COLUMN store TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN store_error TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN announced BIGINT NOT NULL DEFAULT 0;
