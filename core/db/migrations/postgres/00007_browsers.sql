-- +goose Up

-- The browsers that are signed in. No row reveals a cookie or a token.
CREATE TABLE sessions (
    id         TEXT PRIMARY KEY, -- SHA-256 of the secret in the cookie
    credential TEXT NOT NULL,    -- HMAC of what it signed in with, keyed with that secret
    expires_at TIMESTAMPTZ NOT NULL
);

-- The forms that were sent lately, so that a repeat does nothing.
CREATE TABLE submissions (
    id         TEXT PRIMARY KEY,
    result     TEXT NOT NULL DEFAULT '', -- empty while the first request is at work
    created_at TIMESTAMPTZ NOT NULL
);
