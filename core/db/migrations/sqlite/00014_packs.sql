-- +goose Up

-- Bytes on disk: of the packs that hold the version's blocks while it is the current one,
-- and of the files that stay for as long as the row does.
ALTER TABLE task_versions ADD COLUMN pack_size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_versions ADD COLUMN history_size INTEGER NOT NULL DEFAULT 0;
UPDATE task_versions SET history_size = diff_size + CASE WHEN has_file THEN size ELSE 0 END;

-- The sum over the task's versions.
ALTER TABLE task_progress ADD COLUMN history_size INTEGER NOT NULL DEFAULT 0;
UPDATE task_progress SET history_size = (SELECT COALESCE(SUM(v.history_size), 0) FROM task_versions v WHERE v.task_id = task_progress.task_id);

DROP INDEX task_versions_with_file;
CREATE INDEX task_versions_by_time ON task_versions (task_id, data_time, number);
