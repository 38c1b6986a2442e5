PRAGMA user_version = 1;
CREATE TABLE programs (hash TEXT PRIMARY KEY, text TEXT NOT NULL, added INTEGER NOT NULL);
CREATE TABLE signals (kernel TEXT NOT NULL, hash TEXT NOT NULL REFERENCES programs, call INTEGER NOT NULL, edges BLOB NOT NULL, cost_us INTEGER NOT NULL);
CREATE INDEX signals_by_kernel ON signals (kernel, hash);
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO programs VALUES ('c344a67d685ce937676df58bf3bbd9421a86e9e2', 'getpid()' || char(10), 1798200000);
INSERT INTO signals VALUES ('k', 'c344a67d685ce937676df58bf3bbd9421a86e9e2', 0, x'0100000002000081', 1000);
INSERT INTO state VALUES ('stats', '{"execs":5,"calls":{"getpid":{"execs":5,"succeeded":5}}}');
