-- +goose Up

-- In the columns of a budget, -1 is no limit. "suspended" marks a secret that a restore brought
-- back, which does not work until an admin reinstates it.
CREATE TABLE users (
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    name              TEXT NOT NULL,
    folded            TEXT NOT NULL UNIQUE, -- the name without its letter case
    email             TEXT NOT NULL,
    role              TEXT NOT NULL,
    created_at        TIMESTAMP NOT NULL,
    password          TEXT NOT NULL DEFAULT '', -- hashed, with the name of the method first
    suspended         BOOLEAN NOT NULL DEFAULT FALSE,
    invitation        TEXT NOT NULL DEFAULT '', -- hashed
    invited_until     TIMESTAMP,
    max_tasks         INTEGER NOT NULL,
    max_bytes         INTEGER NOT NULL,
    max_download      INTEGER NOT NULL,
    min_interval      INTEGER NOT NULL, -- seconds
    internal_webhooks BOOLEAN NOT NULL
);

CREATE TABLE user_keys (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id    INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    hash       TEXT NOT NULL UNIQUE,
    label      TEXT NOT NULL,
    read_only  BOOLEAN NOT NULL,
    suspended  BOOLEAN NOT NULL DEFAULT FALSE,
    created_at TIMESTAMP NOT NULL,
    expires_at TIMESTAMP,
    used_at    TIMESTAMP
);
CREATE INDEX user_keys_by_user ON user_keys (user_id);

-- In both of these, 0 is no user.
ALTER TABLE sessions ADD COLUMN user_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN owner_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN private BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX tasks_by_owner ON tasks (owner_id) WHERE owner_id <> 0;

CREATE TABLE share_links (
    task_id   INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    secret    TEXT NOT NULL UNIQUE,
    suspended BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE webhooks (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    user_id INTEGER REFERENCES users ON DELETE CASCADE, -- who added it, unless the admin token did
    url     TEXT NOT NULL,
    secret  TEXT NOT NULL
);
CREATE INDEX webhooks_by_task ON webhooks (task_id);

CREATE TABLE audit (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at TIMESTAMP NOT NULL,
    user_name  TEXT NOT NULL,
    via        TEXT NOT NULL,
    address    TEXT NOT NULL,
    action     TEXT NOT NULL,
    details    TEXT NOT NULL,
    outcome    TEXT NOT NULL
);

-- What has been taken from Real-time OSM, so that a second import revives nothing that was removed since.
CREATE TABLE imports (
    origin TEXT PRIMARY KEY, -- names the user or task there
    id     INTEGER NOT NULL  -- its id here
);
