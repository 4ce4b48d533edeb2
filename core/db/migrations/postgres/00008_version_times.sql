-- +goose Up

-- The SQLite migration of the same name explains the columns.
ALTER TABLE task_versions ADD COLUMN feed_time TIMESTAMPTZ;
ALTER TABLE task_versions ADD COLUMN last_modified TIMESTAMPTZ;
ALTER TABLE task_versions ADD COLUMN encoding BIGINT NOT NULL DEFAULT 1;
