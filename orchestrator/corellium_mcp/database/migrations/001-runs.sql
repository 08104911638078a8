CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    audience TEXT NOT NULL,            -- who may see it
    started {real} NOT NULL,
    server TEXT,                       -- who is running it. NULL once it has ended
    cancel INTEGER NOT NULL DEFAULT 0, -- another server asks for its end
    reply {blob} NOT NULL              -- JSON. Until the run has ended, without its changes
);
CREATE INDEX runs_by_age ON runs (started, audience, server);

-- Of runs that have not ended, in the order of their rowid.
CREATE TABLE changes (
    {rowid}
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    change {blob} NOT NULL,
    UNIQUE (run, number)
);
