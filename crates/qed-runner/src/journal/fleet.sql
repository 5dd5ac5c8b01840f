CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    -- None while it is being made or destroyed.
    name TEXT UNIQUE,
    created INTEGER NOT NULL,
    active INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    session TEXT NOT NULL,
    phase TEXT NOT NULL DEFAULT 'idle',
    reason TEXT,
    -- The run that has not ended.
    run INTEGER,
    -- The number of its last event, and of the last that was pruned.
    told INTEGER NOT NULL DEFAULT 0,
    pruned INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Apart, since it is large and a listing has no use for it.
CREATE TABLE launches (
    agent TEXT PRIMARY KEY REFERENCES agents ON DELETE CASCADE,
    launch TEXT NOT NULL
) STRICT;

CREATE TABLE agent_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    ended INTEGER,
    outcome TEXT
) STRICT;
CREATE INDEX runs_of_agent ON agent_runs (agent);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    key TEXT,
    accepted INTEGER NOT NULL,
    -- None while it waits.
    run INTEGER,
    -- Only its digest once it has a run.
    letter TEXT NOT NULL,
    UNIQUE (agent, key)
) STRICT;
CREATE INDEX messages_of_run ON messages (agent, run);

CREATE TABLE agent_events (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    number INTEGER NOT NULL,
    at INTEGER NOT NULL,
    activity TEXT NOT NULL,
    happening TEXT NOT NULL,
    PRIMARY KEY (agent, number)
) STRICT;
