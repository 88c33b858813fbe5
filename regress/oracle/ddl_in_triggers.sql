-- A row trigger may change the schema, on whichever node its row is.
CREATE TABLE tenant (id int PRIMARY KEY);
CREATE TABLE event (tenant int, value int) PARTITION BY LIST (tenant);
SELECT create_distributed_table('tenant', 'id'), create_distributed_table('event', 'tenant');
CREATE FUNCTION welcome() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE TABLE event_%s PARTITION OF event FOR VALUES IN (%1$s)', NEW.id);
  EXECUTE format('CREATE INDEX ON event_%s (value)', NEW.id);
  BEGIN
    EXECUTE format('CREATE SCHEMA region_%s CREATE SEQUENCE counter', NEW.id % 2);
    EXECUTE format('CREATE TABLE region_%s.note AS SELECT %s AS tenant', NEW.id % 2, NEW.id);
    PERFORM create_distributed_table(format('region_%s.note', NEW.id % 2)::regclass, 'tenant');
  EXCEPTION WHEN duplicate_schema THEN
    EXECUTE format('INSERT INTO region_%s.note VALUES (%s)', NEW.id % 2, NEW.id);
  END;
  INSERT INTO event VALUES (NEW.id, nextval(format('region_%s.counter', NEW.id % 2)));
  RETURN NEW;
END $$;
CREATE TRIGGER welcomes AFTER INSERT ON tenant FOR EACH ROW EXECUTE FUNCTION welcome();
INSERT INTO tenant VALUES (1);
BEGIN;
SAVEPOINT before;
INSERT INTO tenant VALUES (2), (3), (4);
ROLLBACK TO before;
INSERT INTO tenant VALUES (5), (4), (3), (2);
COMMIT;
SELECT tableoid::regclass, * FROM event ORDER BY tenant;
SELECT * FROM region_0.note UNION ALL TABLE region_1.note ORDER BY 1;

CREATE FUNCTION dismiss() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN EXECUTE format('DROP TABLE event_%s', OLD.id); RETURN OLD; END $$;
CREATE TRIGGER dismisses BEFORE DELETE ON tenant FOR EACH ROW EXECUTE FUNCTION dismiss();
DELETE FROM tenant WHERE id = 1;
DELETE FROM tenant WHERE id < 5;
TABLE event;

CREATE TABLE visit (tenant int);
SELECT create_distributed_table('visit', 'tenant');
CREATE MATERIALIZED VIEW visits AS SELECT count(*) FROM visit;
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN REFRESH MATERIALIZED VIEW visits; TRUNCATE event; LOCK tenant; ANALYZE tenant; RETURN NULL; END $$;
CREATE TRIGGER tidies AFTER INSERT ON visit FOR EACH ROW EXECUTE FUNCTION tidy();
INSERT INTO visit VALUES (1);
INSERT INTO visit VALUES (2), (3), (4);
SELECT *, (SELECT count(*) FROM event) AS events FROM visits;

-- But not the table that is being written.
CREATE OR REPLACE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN TRUNCATE visit; RETURN NULL; END $$;
INSERT INTO visit VALUES (1);
CREATE OR REPLACE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ALTER TABLE visit ADD n int; RETURN NULL; END $$;
INSERT INTO visit VALUES (1), (2), (3);
SELECT count(*) FROM visit;
