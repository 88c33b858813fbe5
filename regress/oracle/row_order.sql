-- Row triggers that share something between keys fire in the order of an INSERT's rows.
CREATE TABLE sale (shop int, sale int, ticket int, amount int, PRIMARY KEY (shop, sale));
CREATE TABLE audit (entry serial PRIMARY KEY, what text);
SELECT create_distributed_table('sale', 'shop');
CREATE VIEW story AS SELECT string_agg(what, ', ' ORDER BY entry) FROM audit;
CREATE SEQUENCE tickets;
CREATE FUNCTION draw_ticket() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.ticket := nextval('tickets'); RETURN CASE WHEN NEW.amount >= 0 THEN NEW END; END $$;
CREATE FUNCTION audit_sale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO audit (what) SELECT concat_ws(' ', TG_NAME, TG_OP, NEW.shop, OLD.amount, NEW.amount, count(*)) FROM sale;
  RETURN NEW;
END $$;

CREATE TRIGGER draw BEFORE INSERT ON sale FOR EACH ROW EXECUTE FUNCTION draw_ticket();
INSERT INTO sale VALUES (9, 1, 0, 1), (2, 1, 0, -1), (7, 1, 0, 3), (4, 1, 0, 4), (1, 1, 0, 5), (8, 1, 0, 6) RETURNING *;
INSERT INTO sale SELECT shop, 2, 0, 0 FROM sale ORDER BY shop DESC;
COPY sale (shop, sale, amount) FROM stdin;
6	3	1
5	3	-1
4	3	1
3	3	1
2	3	1
\.
SELECT * FROM sale ORDER BY ticket;
DROP TRIGGER draw ON sale;
TRUNCATE sale;

-- AFTER triggers see all the rows, keep their conditions and columns, and follow all BEFORE triggers.
CREATE TRIGGER a AFTER INSERT OR UPDATE OF amount ON sale FOR EACH ROW EXECUTE FUNCTION audit_sale();
CREATE TRIGGER b AFTER INSERT ON sale FOR EACH ROW WHEN (NEW.amount > 3) EXECUTE FUNCTION audit_sale();
CREATE TRIGGER c AFTER UPDATE OF ticket ON sale FOR EACH ROW EXECUTE FUNCTION audit_sale();
INSERT INTO sale SELECT s, 1, 0, s FROM generate_series(8, 1, -1) s;
TABLE story;
TRUNCATE audit;
CREATE TRIGGER d BEFORE INSERT ON sale FOR EACH ROW EXECUTE FUNCTION audit_sale();
INSERT INTO sale VALUES (3, 1, 0, 30), (12, 1, 0, 2), (1, 1, 0, 10), (11, 1, 0, 1), (7, 1, 0, 70), (5, 1, 0, 0)
ON CONFLICT (shop, sale) DO UPDATE SET amount = excluded.amount WHERE excluded.amount > 0;
TABLE story;
TRUNCATE audit;
INSERT INTO sale VALUES (3, 1, 0, 1), (4, 1, 0, 1), (3, 1, 0, 2) ON CONFLICT (shop, sale) DO UPDATE SET amount = 0;
DROP TRIGGER d ON sale;
CREATE FUNCTION audit_all() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO audit (what) SELECT 'all ' || count(*) FROM added; RETURN NULL; END $$;
CREATE TRIGGER e AFTER INSERT ON sale REFERENCING NEW TABLE AS added EXECUTE FUNCTION audit_all();
COPY sale FROM stdin;
6	3	0	1
5	3	0	5
4	3	0	1
3	3	0	1
2	3	0	1
\.
TABLE story;
TRUNCATE audit;
PREPARE three (int, int, int) AS INSERT INTO sale VALUES ($1, 4, 0, 0), ($2, 4, 0, 0), ($3, 4, 0, 0);
EXECUTE three (7, 2, 5);
EXECUTE three (1, 9, 1);
EXECUTE three (4, 3, 1);
WITH added AS (INSERT INTO sale SELECT s, 5, 0, 0 FROM generate_series(1, 6) s RETURNING shop) SELECT min(shop) FROM added;
DO $$ BEGIN
  INSERT INTO sale VALUES (1, 6), (2, 6), (3, 6), (4, 6), (1, 6);
EXCEPTION WHEN unique_violation THEN
  INSERT INTO sale VALUES (4, 6), (3, 6), (2, 6), (1, 6);
END $$;
TABLE story;
TRUNCATE audit;

-- Partitions, names in quotes, and foreign keys, whose checks take their turn too.
CREATE TABLE "Trail" ("Step" serial, shop int);
CREATE TABLE till (shop int PRIMARY KEY);
CREATE TABLE visit (shop int REFERENCES till, day int, UNIQUE (shop, day) DEFERRABLE) PARTITION BY RANGE (day);
CREATE TABLE early_visit PARTITION OF visit FOR VALUES FROM (0) TO (10);
CREATE TABLE late_visit (day int, shop int);
ALTER TABLE visit ATTACH PARTITION late_visit DEFAULT;
SELECT create_distributed_table('till', 'shop'), create_distributed_table('visit', 'shop'),
       create_distributed_table('"Trail"', 'shop');
CREATE FUNCTION open_next_till() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO till VALUES (NEW.shop + 1) ON CONFLICT DO NOTHING;
  INSERT INTO "Trail" (shop) VALUES (NEW.shop);
  RETURN NULL;
END $$;
CREATE TRIGGER opens AFTER INSERT ON visit FOR EACH ROW EXECUTE FUNCTION open_next_till();
INSERT INTO till VALUES (1);
INSERT INTO visit SELECT s, s * 2 FROM generate_series(1, 9) s;
INSERT INTO visit VALUES (10, 1), (12, 1), (11, 1);
INSERT INTO visit VALUES (3, 1), (4, 1), (3, 1);
COPY visit FROM stdin;
10	20
11	20
12	20
13	20
\.
SELECT array_agg(shop ORDER BY "Step") FROM "Trail";

-- A trigger that keeps to its key, but sets off one that does not.
CREATE TABLE basket (shop int);
SELECT create_distributed_table('basket', 'shop');
CREATE FUNCTION ring_up() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO "public"."sale" VALUES (NEW.shop, 7, 0, 0); RETURN NULL; END $$;
CREATE TRIGGER rings AFTER INSERT ON basket FOR EACH ROW EXECUTE FUNCTION ring_up();
INSERT INTO basket SELECT generate_series(6, 1, -1);
TABLE story;

-- A trigger that reads the rows of all keys.
CREATE TABLE guest (party int, place int);
SELECT create_distributed_table('guest', 'party');
CREATE FUNCTION seat() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.place := (SELECT coalesce(max(place), 0) + 1 FROM guest); RETURN NEW; END $$;
CREATE TRIGGER seats BEFORE INSERT ON guest FOR EACH ROW EXECUTE FUNCTION seat();
INSERT INTO guest SELECT generate_series(8, 1, -1);
SELECT * FROM guest ORDER BY place;

-- Each row is stored once, whatever else its statement reads.
SET colocate.enable_repartition_joins = on;
INSERT INTO guest SELECT generate_series(1, 4) RETURNING place, (SELECT count(*) FROM basket WHERE shop = party);
INSERT INTO guest SELECT generate_series(1, 4)
RETURNING (SELECT max(entry) > 0 FROM audit LEFT JOIN "Trail" ON "Step" = entry WHERE entry > party);
SELECT count(*) FROM guest;

-- Two serials stay in step.
CREATE TABLE receipt (shop int, a serial, b bigserial);
SELECT create_distributed_table('receipt', 'shop');
INSERT INTO receipt (shop) SELECT shop FROM sale, generate_series(1, 500);
SELECT count(*), count(*) FILTER (WHERE a = b) FROM receipt;
