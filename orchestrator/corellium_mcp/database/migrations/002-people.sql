ALTER TABLE runs ADD COLUMN client TEXT;
-- Masked.
ALTER TABLE runs ADD COLUMN script {blob};
-- Of the call that started it, until a reply has reached the client.
ALTER TABLE runs ADD COLUMN fingerprint TEXT;
-- 1 from when that call's stream broke until another call took its place.
ALTER TABLE runs ADD COLUMN cut_off INTEGER NOT NULL DEFAULT 0;
-- 1 once its server has been taken for dead. It may then send no more.
ALTER TABLE runs ADD COLUMN given_up INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_audience ON runs (audience, started);

-- What a run is waiting to hear from its person.
CREATE TABLE questions (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    text {blob} NOT NULL,
    answer TEXT
);

-- Replicas' heartbeats, by the database's clock.
CREATE TABLE servers (
    name TEXT PRIMARY KEY,
    seen {real} NOT NULL
);

CREATE TABLE tokens (
    person TEXT PRIMARY KEY,
    sealed {blob} NOT NULL,            -- a version byte, a nonce, and AES-256-GCM's output
    entered {real} NOT NULL
);
