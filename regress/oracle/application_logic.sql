-- What applications keep in the database: views, functions, triggers, policies, settings and transactions.
CREATE TABLE fare (zone text PRIMARY KEY, cents int);
CREATE TABLE card (card int PRIMARY KEY, credit int CHECK (credit >= 0), blocked bool DEFAULT false);
CREATE TABLE ride (card int, ride int, zone text, began timestamptz, printed timestamp, PRIMARY KEY (card, ride));
CREATE TABLE tally (card int PRIMARY KEY, rides int);
SELECT create_reference_table('fare');
SELECT create_distributed_table('card', 'card');
SELECT create_distributed_table('ride', 'card');
SELECT create_distributed_table('tally', 'card');
ALTER TABLE ride ADD FOREIGN KEY (zone) REFERENCES fare ON DELETE CASCADE;
CREATE TABLE notice (zone text REFERENCES fare, words text);

CREATE FUNCTION count_ride() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO tally VALUES (coalesce(new.card, old.card), CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END)
  ON CONFLICT (card) DO UPDATE SET rides = tally.rides + excluded.rides;
  RETURN NULL;
END $$;
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO notice VALUES (NULL, TG_WHEN || ' ' || TG_OP);
  RETURN NULL;
END $$;
CREATE TRIGGER count_ride AFTER INSERT OR DELETE ON ride FOR EACH ROW EXECUTE FUNCTION count_ride();
CREATE TRIGGER announce AFTER INSERT OR UPDATE ON ride EXECUTE FUNCTION announce();

INSERT INTO fare VALUES ('inner', 180), ('outer', 260), ('night', 400);
INSERT INTO card SELECT n, 100 * n FROM generate_series(1, 13) n;
INSERT INTO ride
SELECT c, r, (ARRAY['inner', 'outer', 'night'])[1 + c * r % 3], timestamptz '2025-03-29 18:00Z' + c * r * interval '50 min',
       timestamp '2025-03-30 00:30' + c * interval '20 min'
FROM generate_series(1, 13) c, generate_series(1, 3) r;
UPDATE ride SET zone = 'inner' WHERE ride = 3 AND card > 10;
UPDATE ride SET zone = 'inner' WHERE card = 404;
DELETE FROM ride WHERE card = 2 AND ride = 2;
SELECT words, count(*) FROM notice GROUP BY 1 ORDER BY 1;

BEGIN;
UPDATE card SET credit = credit + 5;
INSERT INTO notice VALUES ('outer', 'works ahead');
DELETE FROM fare WHERE zone = 'night';
ALTER TABLE ride ADD paid int;
ALTER TABLE fare ADD discount int DEFAULT 10;
UPDATE ride r SET paid = cents - discount FROM fare f WHERE f.zone = r.zone;
ALTER TABLE ride ALTER paid SET NOT NULL;
COMMIT;
SELECT card, rides, sum(paid) FROM tally LEFT JOIN ride USING (card) GROUP BY 1, 2 ORDER BY 1;
DELETE FROM fare WHERE zone = 'outer';

BEGIN;
INSERT INTO card VALUES (20, 50), (21, 50);
SAVEPOINT charge;
UPDATE card SET credit = credit - 150;
ROLLBACK TO charge;
UPDATE card SET credit = credit * 2 WHERE card % 2 = 1;
SAVEPOINT tidy;
DELETE FROM card WHERE card > 6;
RELEASE tidy;
SELECT count(*), sum(credit) FROM card;
ROLLBACK TO charge;
UPDATE card SET credit = credit - 50;
COMMIT;
SELECT * FROM card ORDER BY card;

CREATE VIEW usable AS SELECT credit AS cents, blocked, card FROM card WHERE NOT blocked WITH CHECK OPTION;
INSERT INTO usable (card, cents) VALUES (30, 1), (31, 2);
UPDATE usable SET cents = cents + 7 WHERE card = 5 RETURNING *;
UPDATE card SET blocked = true WHERE card % 4 = 0;
UPDATE usable SET cents = 0 WHERE cents > 700;
DELETE FROM usable WHERE cents = 0;
UPDATE usable SET blocked = true WHERE card = 3;
INSERT INTO usable VALUES (9, true, 32);
SELECT * FROM card ORDER BY card;

CREATE FUNCTION rides_on(holder int) RETURNS SETOF ride LANGUAGE sql STABLE AS 'SELECT * FROM ride WHERE card = holder';
CREATE FUNCTION richer_than(int) RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM card WHERE credit > $1';
CREATE FUNCTION refund(holder int) RETURNS void LANGUAGE sql AS 'UPDATE ride SET paid = 0 WHERE card = holder';
SELECT ride, zone FROM rides_on(6) ORDER BY 1;
SELECT n, richer_than(n * 150) FROM generate_series(0, 7) n;
SELECT card, richer_than(credit) FROM card ORDER BY 1;
SELECT n, sum(paid) FROM generate_series(3, 7) n, rides_on(n) GROUP BY 1 ORDER BY 1;
SELECT refund(6);
SELECT sum(paid) FROM ride;

SET timezone = 'Europe/Lisbon';
SELECT ride, began, printed::timestamptz FROM ride WHERE card = 3 ORDER BY 1;
SELECT began::date, count(*), max(to_char(began, 'HH24:MI TZ')) FROM ride GROUP BY 1 ORDER BY 1;
BEGIN;
SET LOCAL timezone = 'Asia/Kathmandu';
SELECT date_trunc('day', began), count(*) FROM ride WHERE began > '2025-03-30 03:00'::timestamp GROUP BY 1 ORDER BY 1;
COMMIT;
SELECT date_trunc('day', began), count(*) FROM ride WHERE began > '2025-03-30 03:00'::timestamp GROUP BY 1 ORDER BY 1;

CREATE ROLE card_holder;
GRANT ALL ON card TO card_holder;
ALTER TABLE card ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON card USING (card::text = ANY (string_to_array(current_setting('gate.cards', true), ' ')));
SET ROLE card_holder;
SELECT count(*) FROM card;
SET gate.cards = '1 2 40';
SELECT * FROM card ORDER BY 1;
SELECT * FROM card WHERE card = 3;
BEGIN;
SELECT set_config('gate.cards', '3 4', true);
UPDATE card SET credit = 1;
COMMIT;
INSERT INTO card VALUES (40, 9);
INSERT INTO card VALUES (41, 9);
DELETE FROM card WHERE credit < 100;
RESET ROLE;
SELECT * FROM card ORDER BY 1;
DROP OWNED BY card_holder;
DROP ROLE card_holder;
