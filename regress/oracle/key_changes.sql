-- A row whose key changes moves to the key's owner. A lookup by key finds only rows that are in their place.
CREATE FUNCTION misplaced(t regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  key int;
  found_by_key bigint;
  lost bigint := 0;
BEGIN
  FOR key IN EXECUTE format('SELECT id FROM %s WHERE id IS NOT NULL', t) LOOP
    EXECUTE format('SELECT count(*) FROM %s WHERE id = $1', t) INTO found_by_key USING key;
    lost := lost + (found_by_key = 0)::int;
  END LOOP;
  RETURN lost;
END $$;

CREATE TABLE parent (id int PRIMARY KEY, body text);
CREATE TABLE child (id int REFERENCES parent ON UPDATE CASCADE ON DELETE SET NULL, n int);
CREATE TABLE strict_child (id int REFERENCES parent DEFERRABLE, n int);
SELECT create_distributed_table(t, 'id') FROM unnest('{parent,child,strict_child}'::regclass[]) t;
INSERT INTO parent SELECT i, (SELECT string_agg(md5((i * j)::text), '') FROM generate_series(1, 400) j)
  FROM generate_series(1, 60) i;
INSERT INTO child SELECT i, i FROM generate_series(1, 60) i;

WITH moved AS (UPDATE parent SET id = id + 100 RETURNING id) SELECT count(*), sum(id) FROM moved;
UPDATE parent SET id = 500 WHERE id = 101 RETURNING id;
UPDATE parent SET id = id, body = body || 'x' WHERE id = 102;
SELECT count(*), sum(id), md5(string_agg(body, '' ORDER BY id)) FROM parent;
SELECT count(*), sum(id * n), misplaced('parent'), misplaced('child') FROM parent JOIN child USING (id);
DELETE FROM parent WHERE id BETWEEN 150 AND 160;
SELECT count(*) FROM child WHERE id IS NULL;

-- Constraints hold on the new owner.
UPDATE parent SET id = 500 WHERE id = 103;
UPDATE parent SET id = 500 WHERE id = 104;
UPDATE parent SET id = 500 WHERE id = 105;
UPDATE child SET id = 900 WHERE n = 3;
UPDATE child SET id = 901 WHERE n = 3;
UPDATE child SET id = 902 WHERE n = 3;
INSERT INTO strict_child SELECT i, i FROM generate_series(110, 115) i;
UPDATE parent SET id = id + 1000 WHERE id BETWEEN 110 AND 115;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
UPDATE strict_child SET id = id + 1000;
UPDATE parent SET id = id + 1000 WHERE id BETWEEN 110 AND 115;
COMMIT;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
UPDATE strict_child SET id = id + 1;
COMMIT;
SELECT * FROM strict_child ORDER BY n;

CREATE TABLE seat (id int UNIQUE DEFERRABLE, who int);
SELECT create_distributed_table('seat', 'id');
INSERT INTO seat SELECT i, i FROM generate_series(1, 30) i;
UPDATE seat SET id = id + 1;
UPDATE seat SET id = 33 - id;
UPDATE seat SET id = id / 2;
BEGIN;
UPDATE seat SET id = id + 50;
SAVEPOINT s;
UPDATE seat SET id = id + 50;
ROLLBACK TO s;
UPDATE seat SET id = id + 7;
COMMIT;
SELECT count(*), sum(id * who), misplaced('seat') FROM seat;

-- Triggers may change the key, and fire once for a row that moves.
CREATE TABLE ticket (id int PRIMARY KEY, v int);
CREATE TABLE audit (id int, what text);
SELECT create_distributed_table('ticket', 'id'), create_distributed_table('audit', 'id');
CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.id := new.v * 3; RETURN new; END';
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO audit VALUES (new.id, tg_op); RETURN NULL; END';
CREATE TRIGGER renumber BEFORE INSERT OR UPDATE ON ticket FOR EACH ROW EXECUTE FUNCTION renumber();
CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON ticket FOR EACH ROW EXECUTE FUNCTION audit();
INSERT INTO ticket (v) SELECT generate_series(1, 20);
UPDATE ticket SET v = v + 100 WHERE v > 10;
COPY ticket (v) FROM stdin;
31
32
33
34
\.
SELECT count(*), sum(id), misplaced('ticket'), misplaced('audit') FROM ticket;
SELECT what, count(*), sum(id) FROM audit GROUP BY what ORDER BY what;

CREATE TABLE derived (v int, id int GENERATED ALWAYS AS (v * 2) STORED UNIQUE);
SELECT create_distributed_table('derived', 'id');
INSERT INTO derived SELECT generate_series(1, 20);
UPDATE derived SET v = v + 100;
INSERT INTO derived SELECT generate_series(115, 125) ON CONFLICT (id) DO UPDATE SET v = derived.v + 100;
SELECT count(*), sum(id), misplaced('derived') FROM derived;

CREATE TABLE part (id int, v int) PARTITION BY RANGE (v);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (10);
CREATE TABLE part_high (v int, id int);
ALTER TABLE part ATTACH PARTITION part_high DEFAULT;
SELECT create_distributed_table('part', 'id');
INSERT INTO part SELECT i, i FROM generate_series(1, 20) i;
UPDATE part SET id = id + 30, v = v + 5;
CREATE TRIGGER renumber BEFORE INSERT ON part_high FOR EACH ROW EXECUTE FUNCTION renumber();
INSERT INTO part SELECT i, i FROM generate_series(1, 20) i;
UPDATE part SET v = v + 20 WHERE v < 10;
MERGE INTO part p USING seat s ON p.id = s.id
  WHEN MATCHED THEN UPDATE SET id = p.id + 500 WHEN NOT MATCHED THEN INSERT VALUES (s.id + 700, 1);
SELECT tableoid::regclass::text, count(*), sum(id * v), misplaced('part') FROM part GROUP BY 1 ORDER BY 1;

-- ON CONFLICT looks for the key that a trigger gives the row, and the trigger fires once.
CREATE DOMAIN required AS int NOT NULL;
CREATE TABLE signup (gone int, email text PRIMARY KEY, n serial, fired int DEFAULT 0, plan required, seen bigint,
                     size int GENERATED ALWAYS AS (length(email)) STORED);
SELECT create_distributed_table('signup', 'email');
ALTER TABLE signup DROP gone;
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.email := lower(NEW.email);
  NEW.fired := NEW.fired + 1;
  RETURN CASE WHEN NEW.email <> 'skip' THEN NEW END;
END $$;
CREATE TRIGGER tidy BEFORE INSERT ON signup FOR EACH ROW EXECUTE FUNCTION tidy();
INSERT INTO signup (email, plan) VALUES ('Ann', 1), ('BO', 1), ('Skip', 1), ('Cy', 1), ('ANN', 2) ON CONFLICT DO NOTHING RETURNING *;
INSERT INTO signup AS s (email, plan) VALUES ('bO', 5) ON CONFLICT (email) DO UPDATE SET plan = s.plan + excluded.plan RETURNING *;
INSERT INTO signup (email, plan) VALUES ('CY', 1), ('cY', 1) ON CONFLICT (email) DO UPDATE SET plan = 0;
INSERT INTO signup (email) VALUES ('Di') ON CONFLICT DO NOTHING;
INSERT INTO signup (email, plan) SELECT upper(email), 9 FROM signup ORDER BY n ON CONFLICT (email) DO UPDATE SET plan = excluded.plan;
CREATE FUNCTION count_signups() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.seen := count(*) FROM signup; RETURN NEW; END';
CREATE TRIGGER counted BEFORE INSERT ON signup FOR EACH ROW EXECUTE FUNCTION count_signups();
WITH added AS (INSERT INTO signup (email, plan) SELECT unnest('{Di,ED,Ann,FAY}'::text[]), 1 ON CONFLICT DO NOTHING) SELECT 1;
INSERT INTO signup (email, plan) VALUES ('Gus', 1) ON CONFLICT DO NOTHING;
INSERT INTO signup (email, plan) VALUES ('HAL', 1), ('hAL', 1) ON CONFLICT (email) DO UPDATE SET plan = 0;
SELECT * FROM signup ORDER BY email;
SELECT seen FROM signup WHERE email = 'ed';
