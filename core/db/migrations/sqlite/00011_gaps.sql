-- +goose Up

ALTER TABLE tasks ADD COLUMN named_sources TEXT NOT NULL DEFAULT ''; -- by its user, a line each
ALTER TABLE tasks ADD COLUMN uncovered TEXT NOT NULL DEFAULT '';     -- a point of the area that no source holds
ALTER TABLE tasks ADD COLUMN superseded BOOLEAN NOT NULL DEFAULT FALSE; -- the file is of a former area or strategy

-- A row for each task whose file may lack something.
CREATE TABLE task_gaps (
    task_id    INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    summary    TEXT NOT NULL,
    neighbours TEXT NOT NULL,            -- regions yet to be tried, a line each, nearest first
    fetching   TEXT NOT NULL DEFAULT '', -- the one of them that is being downloaded
    obstacle   TEXT NOT NULL DEFAULT '', -- why none could be had
    retry_at   TIMESTAMP,
    arrivals   TEXT NOT NULL             -- JSON: their ids by kind
);

-- No file has been checked for gaps so far. Another basis has it cut again, which does.
INSERT INTO task_gaps (task_id, summary, neighbours, arrivals)
SELECT id, 'the file has not been checked for gaps yet', '', '[]' FROM tasks WHERE version > 0;
UPDATE tasks SET superseded = TRUE WHERE version > 0 AND basis = '' AND reshaped > 0;
UPDATE tasks SET basis = 'unchecked' WHERE basis <> '';

ALTER TABLE sources ADD COLUMN size INTEGER NOT NULL DEFAULT 0;       -- of its file; 0 until that is opened
ALTER TABLE sources ADD COLUMN local_facts TEXT NOT NULL DEFAULT ''; -- JSON, about the operator's file
