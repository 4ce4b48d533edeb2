-- +goose Up

-- The last of a task's versions whose changes have been added up, or found impossible to.
ALTER TABLE task_progress ADD COLUMN counted BIGINT NOT NULL DEFAULT 0;
UPDATE task_progress SET counted = version;

-- The last version that a message told of. Unlike announced, a change of store does not reset it.
ALTER TABLE task_progress ADD COLUMN reported BIGINT NOT NULL DEFAULT 0;
UPDATE task_progress SET reported = announced;

-- The objects that a version lost because they were deleted on the planet, if that was
-- an unusually large share, and else 0.
ALTER TABLE task_versions ADD COLUMN mass_deleted BIGINT NOT NULL DEFAULT 0;
CREATE INDEX task_versions_with_mass_deletion ON task_versions (task_id, number) WHERE mass_deleted > 0;

-- What changed in a version, for each theme in which something did. A version without
-- a row for the theme 'all' could not be counted.
CREATE TABLE task_totals (
    task_id        BIGINT NOT NULL,
    number         BIGINT NOT NULL,
    theme          TEXT NOT NULL,
    data_second    BIGINT NOT NULL, -- the version's data_time, since 1970
    added          BIGINT NOT NULL,
    changed        BIGINT NOT NULL,
    removed        BIGINT NOT NULL,
    entered        BIGINT NOT NULL,
    exited         BIGINT NOT NULL,
    metres_added   BIGINT NOT NULL,
    metres_removed BIGINT NOT NULL,
    PRIMARY KEY (task_id, number, theme),
    FOREIGN KEY (task_id, number) REFERENCES task_versions ON DELETE CASCADE
);
