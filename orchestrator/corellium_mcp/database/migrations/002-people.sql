ALTER TABLE runs ADD COLUMN client TEXT;
-- Masked.
ALTER TABLE runs ADD COLUMN script {blob};
-- 1 once its server has been taken for dead. It may then send no more.
ALTER TABLE runs ADD COLUMN given_up INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_audience ON runs (audience, started);

-- Calls that started a run, until a reply has reached the client.
CREATE TABLE calls (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,                  -- a repeat takes the first call's place
    fingerprint TEXT NOT NULL,
    expires {real} NOT NULL,
    cut_off {real}                     -- when its stream broke
);
CREATE INDEX calls_by_fingerprint ON calls (fingerprint);

-- What a run is waiting to hear from its person.
CREATE TABLE questions (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    text {blob} NOT NULL,
    on_page INTEGER NOT NULL DEFAULT 0, -- the client has been given the link, and is not asked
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
