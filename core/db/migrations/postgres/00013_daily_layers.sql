-- +goose Up

-- JSON: the files of the daily diffs that lie above a source's own, oldest first.
ALTER TABLE sources ADD COLUMN dailies TEXT NOT NULL DEFAULT '[]';
