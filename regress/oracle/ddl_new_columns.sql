-- A column added to a filled table is computed once for each row, wherever the row and its copies are.
CREATE TABLE account (id int PRIMARY KEY, kind int);
CREATE TABLE kind (id int PRIMARY KEY);
SELECT create_reference_table('kind');
SELECT create_distributed_table('account', 'id');
INSERT INTO kind SELECT generate_series(1, 4);
INSERT INTO account SELECT n, 1 + n % 4 FROM generate_series(1, 60) n;
ALTER TABLE account ADD FOREIGN KEY (kind) REFERENCES kind;

-- Stable defaults give every row one value, and stay the default.
ALTER TABLE account ADD xid bigint DEFAULT txid_current(), ADD pid int NOT NULL DEFAULT pg_backend_pid(),
  ADD at timestamptz DEFAULT statement_timestamp(), ADD nothing text DEFAULT current_setting('no.such', true);
SELECT count(DISTINCT xid), count(DISTINCT pid), count(DISTINCT at), count(nothing) FROM account;
CREATE DOMAIN moment AS timestamptz DEFAULT statement_timestamp();
ALTER TABLE account ADD seen moment;
INSERT INTO account (id) VALUES (61);
SELECT count(DISTINCT xid), count(DISTINCT at), count(DISTINCT seen) FROM account;

-- Values arrive exactly, whatever the settings that print them, and objects arrive by name.
SET extra_float_digits = -10; SET DateStyle = 'SQL'; SET TimeZone = 'Asia/Kolkata';
ALTER TABLE account ADD owner regrole DEFAULT current_user::regrole, ADD owners regrole[] DEFAULT ARRAY[user::regrole],
  ADD overloaded regproc DEFAULT to_regprocedure('abs(int)'), ADD source oid DEFAULT 'kind'::regclass,
  ADD third float8 DEFAULT length(user) / (3 * length(user))::float8, ADD day timestamptz DEFAULT date '2020-01-02';
RESET extra_float_digits; RESET DateStyle; RESET TimeZone;
SELECT DISTINCT owner, owners, overloaded::regprocedure, third, day FROM account;
SELECT count(DISTINCT source) FROM account;
ALTER TABLE account DROP owner, DROP owners, DROP overloaded, DROP source;

-- SET DEFAULT in the same statement is only for later rows.
CREATE SEQUENCE later;
ALTER TABLE account ADD edited timestamptz, ALTER edited SET DEFAULT now(),
  ADD editor int DEFAULT pg_backend_pid(), ALTER editor SET DEFAULT 0,
  ADD edition int, ALTER edition SET DEFAULT nextval('later'), ADD early serial, ALTER early SET DEFAULT 0;
SELECT count(edited), count(DISTINCT editor), count(edition), nextval('later'), count(DISTINCT early) FROM account;

-- Sequences give each row its own number, and go on from there.
CREATE SEQUENCE tens START 1000 INCREMENT -10 MINVALUE -9000 MAXVALUE 1000;
SELECT nextval('tens');
ALTER TABLE account ADD serial_no serial, ADD ten int DEFAULT nextval('tens'),
  ADD identity_no smallint GENERATED ALWAYS AS IDENTITY (START 5 INCREMENT 2), ADD luck float8 DEFAULT random();
SELECT count(DISTINCT serial_no), max(serial_no), count(DISTINCT ten), min(ten), count(DISTINCT identity_no),
       max(identity_no), count(DISTINCT luck) FROM account;
INSERT INTO account (id) VALUES (62) RETURNING serial_no, ten, identity_no;
ALTER TABLE account ALTER nothing TYPE bigint USING nextval('tens') + 0 * nextval('tens');
SELECT count(DISTINCT nothing), nextval('tens') FROM account;
ALTER SEQUENCE tens AS smallint MINVALUE -5000;
ALTER TABLE account ALTER identity_no SET MAXVALUE 500;
INSERT INTO account (id) VALUES (63) RETURNING ten, identity_no;

-- A function that writes sees its own work, whichever node calls it.
CREATE TABLE counter AS SELECT 0 AS n;
CREATE FUNCTION next_number() RETURNS int LANGUAGE sql AS 'UPDATE public.counter SET n = n + 1 RETURNING n';
SELECT create_reference_table('counter');
ALTER TABLE account ADD gapless int DEFAULT next_number();
ALTER TABLE account ALTER ten TYPE bigint USING next_number();
ALTER TABLE account ADD CONSTRAINT counted CHECK (next_number() > 0);
ALTER DOMAIN moment ADD CHECK (next_number() > 0);
SELECT count(DISTINCT gapless), max(gapless), count(DISTINCT ten), max(ten), (TABLE counter) FROM account;

-- The joins read each node's copy of the reference table.
ALTER TABLE kind ADD token uuid DEFAULT gen_random_uuid() UNIQUE, ADD serial_no serial, ADD pid int DEFAULT pg_backend_pid();
SELECT count(DISTINCT (k.id, token, k.serial_no, k.pid)) FROM account a JOIN kind k ON k.id = a.kind;
ALTER TABLE kind ALTER token TYPE text USING md5(random()::text);
SELECT count(DISTINCT (k.id, token)) FROM account a JOIN kind k ON k.id = a.kind;
INSERT INTO kind (id) VALUES (5) RETURNING serial_no;

CREATE TABLE reading (meter int, day int) PARTITION BY RANGE (day);
CREATE TABLE reading_early PARTITION OF reading FOR VALUES FROM (0) TO (10);
CREATE TABLE reading_late PARTITION OF reading DEFAULT;
SELECT create_distributed_table('reading', 'meter');
INSERT INTO reading SELECT n, n FROM generate_series(1, 20) n;
ALTER TABLE reading ADD serial_no bigserial, ADD pid int DEFAULT pg_backend_pid();
SELECT count(DISTINCT serial_no), max(serial_no), count(DISTINCT pid) FROM reading;
