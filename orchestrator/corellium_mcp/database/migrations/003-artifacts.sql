-- A row is made before any of its bytes are stored, and deleted after they are, so none are ever unaccounted for.
CREATE TABLE artifacts (
    id TEXT PRIMARY KEY,               -- names its bytes in the folder or the bucket
    state TEXT NOT NULL,               -- awaited (by an upload URL), writing, kept or removed
    person TEXT NOT NULL,
    owner TEXT NOT NULL,               -- their name at the time, for the operator
    run TEXT NOT NULL,
    name TEXT,
    reach TEXT NOT NULL,               -- JSON: the lists of projects that bound its run. null for an upload
    made {real} NOT NULL,
    bytes BIGINT NOT NULL DEFAULT 0,   -- while writing, those set aside for it
    sha256 TEXT,
    kind TEXT,
    source {blob},
    server TEXT,                       -- who is writing it
    secret TEXT UNIQUE,                -- the SHA-256 of its upload URL's secret, until that is used
    uploader {blob},                   -- JSON: who asked for that URL
    UNIQUE (person, run, name)
);
CREATE INDEX artifacts_by_person ON artifacts (person, state, made, bytes, reach);
CREATE INDEX artifacts_by_state ON artifacts (state, made);
