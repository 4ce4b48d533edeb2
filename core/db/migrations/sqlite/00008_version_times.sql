-- +goose Up

-- Both rise with each version of a task. NULL stands for data_time and published_at.
ALTER TABLE task_versions ADD COLUMN feed_time TIMESTAMP;
ALTER TABLE task_versions ADD COLUMN last_modified TIMESTAMP;
-- Of the file. A task whose current file has an old one gets a new version.
ALTER TABLE task_versions ADD COLUMN encoding INTEGER NOT NULL DEFAULT 1;
