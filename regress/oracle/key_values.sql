-- A row is found by every value that equals its key, and follows its key when that changes.
CREATE TABLE locker (rent int, locker bigint PRIMARY KEY, width int, depth int);
CREATE TABLE relabel (old_label int PRIMARY KEY, locker int, width int, depth int);
SELECT create_distributed_table('locker', 'locker');
SELECT create_distributed_table('relabel', 'old_label');
INSERT INTO locker SELECT 5 * n, n, 30, 40 FROM generate_series(-2, 20) n;
INSERT INTO relabel SELECT n, 300 + n, 50 + n, 70 + n FROM generate_series(1, 8) n;

SELECT format('SELECT locker FROM locker WHERE %s ORDER BY 1', condition)
FROM unnest(ARRAY['locker = 6.00', 'locker = 6.5', '8::numeric = locker', 'locker = 3::real', 'locker = 1e1::float8',
                  'locker = -2::int2', 'locker = ''17''', 'locker::text = ''-1''', 'locker IN (1.0, 2.5, 19)',
                  'locker = ANY (''{4.000, 4.5, NULL, 11}''::numeric[])', 'locker = 99999999999999999999']) condition \gexec
UPDATE locker SET rent = -1 WHERE locker = 18.0;
DELETE FROM locker WHERE locker = 18.6;
DELETE FROM locker WHERE locker = 20::float8;

-- Columns assigned in another order than the table's.
UPDATE locker l SET (depth, width) = (SELECT r.width, r.depth FROM relabel r WHERE r.old_label = l.locker) WHERE locker < 11;
UPDATE locker SET (depth, rent) = (SELECT 1, 2), width = 3 WHERE locker = 12;
UPDATE locker SET (width, depth, rent) = (depth, rent, width) WHERE locker > 14;
SELECT * FROM locker ORDER BY locker;

UPDATE locker l SET locker = r.locker FROM relabel r WHERE r.old_label = l.locker;
SELECT format('SELECT * FROM locker WHERE locker = %s', n) FROM unnest('{301, 302, 305, 308, 2}'::int[]) n \gexec
UPDATE locker SET locker = 1000 WHERE locker = 13 RETURNING *;
SELECT * FROM locker WHERE locker = 1000;
UPDATE locker SET locker = 14, rent = 0 WHERE locker = 14;
UPDATE locker SET locker = 16 WHERE locker = 15;
UPDATE locker SET locker = NULL WHERE locker = 15;

-- A key in MERGE's condition limits the matches and not the inserts.
CREATE TABLE waiting (locker bigint, people int);
SELECT create_distributed_table('waiting', 'locker');
INSERT INTO waiting VALUES (2, 1), (4, 1), (60, 1);
MERGE INTO waiting w USING relabel r ON w.locker = r.old_label AND w.locker = 4
WHEN MATCHED THEN UPDATE SET people = people + r.width
WHEN NOT MATCHED THEN INSERT VALUES (r.old_label, 0);
MERGE INTO waiting w USING (SELECT old_label FROM relabel WHERE old_label = 5) r ON w.locker = old_label AND w.locker = 6
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED THEN INSERT VALUES (old_label, 99);
SELECT * FROM waiting ORDER BY 1, 2;
SELECT * FROM waiting WHERE locker = 5 ORDER BY 2;

-- A statement does not see what its own WITH writes.
WITH added AS (INSERT INTO waiting VALUES (70, 0), (71, 0), (72, 0)) DELETE FROM waiting WHERE people = 0;
WITH raised AS (UPDATE locker SET rent = rent + 1 WHERE locker > 300 RETURNING locker, rent)
SELECT locker, l.rent, raised.rent FROM locker l JOIN raised USING (locker) ORDER BY 1;
WITH gone AS (DELETE FROM locker WHERE rent < 10 RETURNING 1) SELECT count(*), (SELECT count(*) FROM gone) FROM locker;
SELECT * FROM waiting ORDER BY 1, 2;

BEGIN;
SELECT locker FROM locker WHERE rent > 35 ORDER BY 1 FOR UPDATE;
SELECT locker FROM locker WHERE locker IN (9, 10, 11, 14) ORDER BY 1 FOR KEY SHARE NOWAIT;
SELECT count(*) FROM (SELECT 1 FROM locker FOR NO KEY UPDATE) held;
WITH cheapest AS (SELECT locker FROM locker ORDER BY rent, locker LIMIT 4 FOR UPDATE SKIP LOCKED)
UPDATE locker l SET rent = 500 FROM cheapest c WHERE c.locker = l.locker;
COMMIT;
SELECT * FROM locker ORDER BY locker;
