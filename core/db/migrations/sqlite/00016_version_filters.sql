-- +goose Up

-- The filter that a task's versions were cut with, from a number on. Before its first row they had none.
CREATE TABLE task_filters (
    task_id       INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    first_version INTEGER NOT NULL,
    filter        TEXT NOT NULL,
    PRIMARY KEY (task_id, first_version)
);
