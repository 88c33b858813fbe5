-- Partitions and inheritance children have their parent's placement, and keep it when they leave.
CREATE TABLE event (gone int, tenant int, day int, PRIMARY KEY (tenant, day)) PARTITION BY RANGE (day);
SELECT create_distributed_table('event', 'tenant');
ALTER TABLE event DROP gone;
CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (0) TO (10);
INSERT INTO event SELECT n, n % 10 FROM generate_series(1, 12) n;

-- Filled tables are attached from the home node, from another key, and from every node.
CREATE TABLE event_2 (day int NOT NULL, tenant int NOT NULL) PARTITION BY HASH (tenant);
CREATE TABLE event_2_all PARTITION OF event_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE event_3 (LIKE event);
CREATE TABLE event_4 (LIKE event);
SELECT create_distributed_table('event_3', 'day');
SELECT create_reference_table('event_4');
INSERT INTO event_2 SELECT 15, n FROM generate_series(1, 12) n;
INSERT INTO event_3 SELECT n, 20 + n % 10 FROM generate_series(1, 12) n;
INSERT INTO event_4 SELECT n, 35 FROM generate_series(1, 12) n;
ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES FROM (50) TO (60);
SELECT count(*) FROM event_2;
ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES FROM (10) TO (20);
ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES FROM (20) TO (30);
ALTER TABLE event ATTACH PARTITION event_4 FOR VALUES FROM (30) TO (40);
SELECT * FROM event WHERE tenant = 7 ORDER BY day;
SELECT * FROM event_2_all WHERE tenant = 8;
SELECT count(*) FROM event;

ALTER TABLE event DETACH PARTITION event_2;
ALTER TABLE event DETACH PARTITION event_3 CONCURRENTLY;
DROP TABLE event;
SELECT * FROM event_2 WHERE tenant = 9;
SELECT count(*) FROM event_2_all;
INSERT INTO event_3 VALUES (40, 25);
SELECT count(*), count(*) FILTER (WHERE tenant = 40) FROM event_3;

-- A parent on the home node brings its new partition home.
CREATE TABLE archive (tenant int NOT NULL, day int NOT NULL) PARTITION BY RANGE (day);
ALTER TABLE archive ATTACH PARTITION event_3 FOR VALUES FROM (20) TO (30);
SELECT count(*) FROM archive;

CREATE TABLE city (id int, name text);
SELECT create_distributed_table('city', 'id');
CREATE TABLE capital (state text) INHERITS (city);
CREATE TABLE port (depth int, name text, id int);
INSERT INTO city SELECT n, 'city' FROM generate_series(1, 6) n;
INSERT INTO capital SELECT n, 'capital', 's' FROM generate_series(1, 6) n;
INSERT INTO port SELECT 9, 'port', n FROM generate_series(1, 6) n;
ALTER TABLE port INHERIT city;
ALTER TABLE city ADD size int DEFAULT 1;
SELECT * FROM city WHERE id = 4 ORDER BY name;
ALTER TABLE capital NO INHERIT city;
SELECT * FROM capital ORDER BY id;
SELECT count(*) FROM city;

-- A partition that a foreign key refers to can go once no row does, wherever the tables are.
CREATE TABLE ledger (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE ledger_1 PARTITION OF ledger FOR VALUES FROM (0) TO (100);
CREATE TABLE ledger_2 PARTITION OF ledger FOR VALUES FROM (100) TO (200);
CREATE TABLE entry (ledger int REFERENCES ledger);
INSERT INTO ledger SELECT generate_series(1, 199);
INSERT INTO entry VALUES (7);
ALTER TABLE ledger DETACH PARTITION ledger_1;
ALTER TABLE ledger DETACH PARTITION ledger_2;
ALTER TABLE ledger ATTACH PARTITION ledger_2 FOR VALUES FROM (100) TO (200);
SELECT create_distributed_table('ledger', 'id'), create_distributed_table('entry', 'ledger');
ALTER TABLE ledger DETACH PARTITION ledger_1;
CREATE TABLE remark (ledger int REFERENCES ledger);
CREATE TABLE reminder (ledger int REFERENCES ledger);
INSERT INTO reminder VALUES (7);
INSERT INTO remark VALUES (150);
ALTER TABLE ledger DETACH PARTITION ledger_2;
DELETE FROM remark;
ALTER TABLE ledger DETACH PARTITION ledger_2;
SELECT (SELECT count(*) FROM ledger), (SELECT count(*) FROM ledger_2);
DELETE FROM entry;
DELETE FROM reminder;
ALTER TABLE ledger DETACH PARTITION ledger_1 CONCURRENTLY;
SELECT count(*) FROM ledger_1;

CREATE TABLE rate (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE rate_1 PARTITION OF rate DEFAULT;
CREATE TABLE charge (id int, rate int REFERENCES rate);
SELECT create_reference_table('rate'), create_distributed_table('charge', 'id');
INSERT INTO rate VALUES (1);
INSERT INTO charge VALUES (1, 1);
ALTER TABLE rate DETACH PARTITION rate_1;
DELETE FROM charge;
ALTER TABLE rate DETACH PARTITION rate_1;
SELECT * FROM rate_1;
