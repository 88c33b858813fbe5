-- AFTER triggers and the checks of foreign keys wait for all the writes of their statement, on all nodes.
CREATE TABLE shelf (shelf int PRIMARY KEY, label text);
CREATE TABLE book (shelf int REFERENCES shelf ON UPDATE CASCADE, book int, PRIMARY KEY (shelf, book));
CREATE TABLE seen (what text, shelves bigint);
SELECT create_distributed_table('shelf', 'shelf'), create_distributed_table('book', 'shelf');
CREATE VIEW sightings AS SELECT what, shelves, count(*) FROM seen GROUP BY 1, 2 ORDER BY 1, 2;

WITH b AS (INSERT INTO book SELECT s, 1 FROM generate_series(1, 12) s RETURNING shelf)
INSERT INTO shelf SELECT shelf, 'new' FROM b;
WITH s AS (DELETE FROM shelf WHERE shelf > 6 RETURNING shelf) DELETE FROM book WHERE shelf IN (SELECT shelf FROM s);
WITH s AS (INSERT INTO shelf VALUES (20), (21), (22)) INSERT INTO book VALUES (20, 1), (21, 1), (22, 1);
WITH s AS (INSERT INTO shelf VALUES (30), (31)) INSERT INTO book VALUES (30, 1), (32, 1);
SELECT * FROM book ORDER BY 1;

CREATE FUNCTION count_shelves() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seen SELECT concat_ws(' ', TG_WHEN, TG_OP, TG_LEVEL, TG_TABLE_NAME), count(*) FROM shelf;
  RETURN NULL;
END $$;
CREATE TRIGGER counted AFTER INSERT OR DELETE ON shelf FOR EACH ROW EXECUTE FUNCTION count_shelves();
COPY shelf (shelf) FROM stdin;
40
41
42
43
44
45
\.
TABLE sightings;
TRUNCATE seen;

-- A trigger's own statements, also inside an exception block.
CREATE TABLE room (room int PRIMARY KEY);
SELECT create_distributed_table('room', 'room');
CREATE FUNCTION furnish() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO shelf SELECT NEW.room * 100 + s FROM generate_series(1, 8) s;
  BEGIN
    INSERT INTO book SELECT NEW.room * 100 + s, 1 FROM generate_series(1, 8) s;
    WITH s AS (INSERT INTO shelf VALUES (-1), (-2)) INSERT INTO book VALUES (-3, 1);
  EXCEPTION WHEN foreign_key_violation THEN
    INSERT INTO book SELECT NEW.room * 100 + s, 2 FROM generate_series(1, 8) s;
  END;
  RETURN NULL;
END $$;
CREATE TRIGGER furnished AFTER INSERT ON room FOR EACH ROW EXECUTE FUNCTION furnish();
ALTER TABLE shelf DISABLE TRIGGER counted;
INSERT INTO room VALUES (1);
SELECT book, count(*) FROM book WHERE shelf > 100 GROUP BY 1;
ALTER TABLE shelf ENABLE TRIGGER counted;
CREATE OR REPLACE FUNCTION furnish() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN INSERT INTO shelf SELECT NEW.room * 100 + s FROM generate_series(1, 8) s; RETURN NULL; END';
INSERT INTO room VALUES (2), (3), (4), (5);
TABLE sightings;
TRUNCATE seen;

-- Rows that change their key have all arrived, and a key is free once its row has another.
CREATE TABLE rung (rung int PRIMARY KEY);
SELECT create_distributed_table('rung', 'rung');
INSERT INTO rung SELECT generate_series(1, 20);
CREATE FUNCTION find_rungs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_WHEN = 'AFTER' THEN
    INSERT INTO seen SELECT 'rungs', count(*) FROM rung WHERE rung IN (0, 1, 2, 3, 4, 5) OR rung = NEW.rung + 100;
    INSERT INTO seen SELECT 'next rung', count(*) FROM rung WHERE rung = NEW.rung + 1;
  END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER earlier BEFORE UPDATE ON rung FOR EACH ROW EXECUTE FUNCTION find_rungs();
CREATE TRIGGER later AFTER UPDATE ON rung FOR EACH ROW EXECUTE FUNCTION find_rungs();
UPDATE rung SET rung = rung - 1;
TABLE sightings;
TRUNCATE seen;

-- A cascade's BEFORE STATEMENT trigger fires once, before the cascade.
CREATE FUNCTION count_low_books() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seen SELECT TG_WHEN, count(*) FROM book WHERE shelf < 10;
  RETURN NULL;
END $$;
CREATE TRIGGER earlier BEFORE UPDATE ON book EXECUTE FUNCTION count_low_books();
CREATE TRIGGER later AFTER UPDATE ON book EXECUTE FUNCTION count_low_books();
UPDATE shelf SET shelf = shelf + 1000 WHERE shelf < 10;
TABLE sightings;
TRUNCATE seen;

-- Rows that are stored one by one, because a function reads those before them.
CREATE FUNCTION next_shelf() RETURNS int LANGUAGE sql AS 'SELECT max(shelf) + 1 FROM shelf';
CREATE FUNCTION count_added() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO seen SELECT 'added', count(*) FROM added; RETURN NULL; END $$;
CREATE TRIGGER earlier BEFORE INSERT ON shelf EXECUTE FUNCTION count_shelves();
CREATE TRIGGER later AFTER INSERT ON shelf REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_added();
INSERT INTO shelf SELECT next_shelf() FROM generate_series(1, 5) RETURNING shelf;
INSERT INTO shelf SELECT next_shelf() FROM room WHERE room < 0;
WITH s AS (INSERT INTO shelf SELECT next_shelf() FROM room) SELECT 1;
WITH s AS (INSERT INTO shelf SELECT next_shelf() FROM generate_series(1, 4) RETURNING shelf) SELECT * FROM s LIMIT 1;
WITH s AS (INSERT INTO shelf SELECT next_shelf() FROM seen WHERE what = 'added' RETURNING shelf) SELECT * FROM s;
ALTER TABLE shelf ALTER shelf SET DEFAULT next_shelf();
COPY shelf (label) FROM stdin;
a
b
c
\.
TABLE sightings;
SELECT max(shelf) FROM shelf;

-- A row that several keys cascade to is checked once all of them have acted.
CREATE TABLE clerk (clerk int PRIMARY KEY);
CREATE TABLE loan (loan int PRIMARY KEY, lent_by int REFERENCES clerk ON UPDATE CASCADE ON DELETE SET NULL,
                   returned_to int REFERENCES clerk ON UPDATE CASCADE ON DELETE SET NULL);
SELECT create_reference_table('clerk'), create_distributed_table('loan', 'loan');
INSERT INTO clerk VALUES (1), (2);
INSERT INTO loan SELECT l, l % 2 + 1, 1 FROM generate_series(1, 9) l;
UPDATE clerk SET clerk = clerk + 10;
TRUNCATE seen;
CREATE TRIGGER earlier BEFORE UPDATE ON loan EXECUTE FUNCTION count_low_books();
CREATE TRIGGER later AFTER UPDATE ON loan REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_added();
BEGIN;
UPDATE loan SET lent_by = lent_by;
DELETE FROM clerk WHERE clerk = 11;
COMMIT;
SELECT * FROM loan ORDER BY 1;
TABLE sightings;

-- NO ACTION is content when another row, from another node, takes over the key.
CREATE TABLE step (step int PRIMARY KEY);
CREATE TABLE climber (step int REFERENCES step);
SELECT create_distributed_table('step', 'step'), create_distributed_table('climber', 'step');
INSERT INTO step SELECT generate_series(12, 1, -1);
INSERT INTO climber SELECT generate_series(2, 12);
UPDATE step SET step = step + 1;
UPDATE step SET step = step + 1;

-- pg_trigger_depth() counts the triggers on all nodes, so it can stop a recursion.
CREATE TABLE echo (place int, depth int);
SELECT create_distributed_table('echo', 'place');
CREATE FUNCTION echo_on() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO echo SELECT NEW.place + 1, pg_trigger_depth() WHERE NEW.place < 20;
  RETURN NEW;
END $$;
CREATE TRIGGER echo_on AFTER INSERT ON echo FOR EACH ROW WHEN (pg_trigger_depth() < 6) EXECUTE FUNCTION echo_on();
INSERT INTO echo VALUES (1, 0), (10, 0);
SELECT * FROM echo ORDER BY 1, 2;

-- Deferred triggers of different nodes write the same rows.
CREATE TABLE vote (voter int);
SELECT create_distributed_table('vote', 'voter');
CREATE FUNCTION count_vote() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN UPDATE echo SET depth = depth + NEW.voter; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER counted AFTER INSERT ON vote INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_vote();
INSERT INTO vote SELECT generate_series(1, 30);
SELECT sum(depth) FROM echo;
