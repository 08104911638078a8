-- Who is signed in to the pages.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,               -- a hash of the cookie
    sealed {blob} NOT NULL,            -- the provider's claims, encrypted
    started {real} NOT NULL
);
