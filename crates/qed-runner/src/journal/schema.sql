CREATE TABLE missions (
    id TEXT PRIMARY KEY,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    -- Rises with each change, so that a reader can keep what it has parsed.
    version INTEGER NOT NULL,
    -- Whether it runs or still has a job open.
    is_open INTEGER NOT NULL,
    origin TEXT NOT NULL,
    state TEXT NOT NULL
) STRICT;
CREATE INDEX open_missions ON missions (id) WHERE is_open;

-- One row for each job that was claimed.
CREATE TABLE jobs (
    mission TEXT NOT NULL REFERENCES missions ON DELETE CASCADE,
    fence INTEGER NOT NULL,
    kind TEXT NOT NULL,
    task TEXT,
    owner TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    ending TEXT,
    yield TEXT,
    PRIMARY KEY (mission, fence)
) STRICT;

CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    mission TEXT NOT NULL REFERENCES missions ON DELETE CASCADE,
    task TEXT,
    at INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX log_of_mission ON log (mission);
