-- +goose Up

ALTER TABLE tasks ADD COLUMN filter TEXT NOT NULL DEFAULT '';  -- themes and expressions, a line each
ALTER TABLE tasks ADD COLUMN formats TEXT NOT NULL DEFAULT ''; -- GIS files for the store and the announcement, comma-separated

-- Metres by which the column coverage was widened on request, and by which simplifying it may have widened it further.
ALTER TABLE tasks ADD COLUMN margin BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN simplified DOUBLE PRECISION NOT NULL DEFAULT 0;

-- The outline before the margin was added, or empty if there is no margin, and its own share of simplified.
ALTER TABLE tasks ADD COLUMN original TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN original_simplified DOUBLE PRECISION NOT NULL DEFAULT 0;

-- What the geocoder has answered lately.
CREATE TABLE geocoder_cache (
    request    TEXT PRIMARY KEY, -- SHA-256 of its URL
    result     TEXT NOT NULL,    -- JSON
    fetched_at TIMESTAMPTZ NOT NULL
);

-- One row: the time before which no node may ask the geocoder.
CREATE TABLE geocoder_turn (
    id      BIGINT PRIMARY KEY,
    free_at TIMESTAMPTZ NOT NULL
);
