-- The audit chain, with PostgreSQL. Rows are only ever added.
CREATE TABLE audit (
    number BIGINT PRIMARY KEY,
    record {blob} NOT NULL,            -- a line of the audit log, without its newline
    writer TEXT NOT NULL,              -- by these two, a server tells what it has already written
    serial BIGINT NOT NULL,
    UNIQUE (writer, serial)
);
