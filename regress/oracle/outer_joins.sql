-- Rows that find no match are kept exactly once, however the two sides are placed.
CREATE TABLE hive (hive int PRIMARY KEY, meadow int, queen varchar(20));
CREATE TABLE harvest (hive int, jars int);
CREATE TABLE inspection (hive int, verdict text);
CREATE TABLE meadow (meadow int PRIMARY KEY, flower text);
CREATE TABLE swarm (swarm int PRIMARY KEY, hive int, parent int, bees int);
SELECT create_distributed_table('hive', 'hive');
SELECT create_distributed_table('harvest', 'hive');
SELECT create_distributed_table('swarm', 'swarm');
SELECT create_reference_table('inspection');
SELECT create_reference_table('meadow');
INSERT INTO hive SELECT h, nullif(h % 6, 0), 'queen ' || h % 4 FROM generate_series(1, 18) h;
INSERT INTO harvest SELECT 3 * (h / 2), h FROM generate_series(1, 16) h;
INSERT INTO inspection VALUES (3, 'fine'), (3, 'mites'), (4, 'fine'), (21, 'empty'), (77, 'lost'), (NULL, 'unmarked');
INSERT INTO meadow VALUES (1, 'clover'), (2, 'heather'), (3, 'lime'), (9, 'thyme');
INSERT INTO swarm SELECT 200 + s, nullif(s % 11, 0) * 2, 200 + nullif(s / 3, 0), s * 7 % 10 FROM generate_series(1, 30) s;

SELECT * FROM hive h LEFT JOIN meadow m ON m.meadow = h.meadow WHERE h.queen <> 'queen 1' ORDER BY h.hive;
SELECT h.hive FROM hive h LEFT JOIN meadow m USING (meadow) WHERE m.flower IS NULL ORDER BY 1;
SELECT h.hive, m.flower FROM hive h LEFT JOIN meadow m ON m.meadow = h.meadow AND h.hive = 8 ORDER BY 1;
SELECT h.hive, a.jars FROM hive h LEFT JOIN harvest a ON a.hive = h.hive AND a.hive = 6 ORDER BY 1, 2;

SELECT * FROM inspection i FULL JOIN hive h ON h.hive = i.hive ORDER BY 1, 2, 3;
SELECT hive, verdict FROM inspection FULL JOIN hive USING (hive)
WHERE 5 NOT IN (SELECT meadow FROM meadow) ORDER BY 1, 2;
SELECT count(*), count(queen) FROM hive RIGHT JOIN inspection USING (hive) WHERE EXISTS (SELECT FROM harvest);
SELECT i.*, a.jars FROM inspection i LEFT JOIN harvest a ON a.hive = i.hive WHERE i.hive = 77;
SELECT n, h.queen FROM generate_series(16, 20) n LEFT JOIN hive h ON h.hive = n ORDER BY 1;
SELECT verdict FROM inspection i WHERE NOT EXISTS (SELECT FROM hive h WHERE h.hive = i.hive) ORDER BY 1;

SELECT h.hive, seen.verdict, seen.jars
FROM (SELECT a.hive, i.verdict, a.jars FROM inspection i LEFT JOIN harvest a ON a.hive = i.hive ORDER BY 2) seen
LEFT JOIN hive h ON h.hive = seen.hive ORDER BY 1, 2, 3;
SELECT h.hive, i.verdict, a.jars
FROM hive h LEFT JOIN (harvest a RIGHT JOIN inspection i ON a.hive = i.hive) ON h.hive = i.hive ORDER BY 1, 2, 3;
SELECT count(*), count(h.hive), count(a.hive), count(i.verdict)
FROM hive h FULL JOIN (inspection i FULL JOIN harvest a ON a.hive = i.hive) ON h.hive = a.hive;

-- From here on rows must move.
SET colocate.enable_repartition_joins = on;
SELECT h.hive, count(s.swarm), max(s.bees) FROM hive h LEFT JOIN swarm s ON s.hive = h.hive GROUP BY 1 ORDER BY 1;
SELECT s.swarm FROM swarm s LEFT JOIN hive h ON h.hive = s.hive WHERE h.hive IS NULL ORDER BY 1;
SELECT count(*), count(h.hive), count(s.swarm) FROM hive h FULL JOIN swarm s ON s.hive = h.hive AND s.bees > 4;

SELECT hive, (SELECT sum(bees) FROM swarm s WHERE s.hive = h.hive) FROM hive h ORDER BY 1;
SELECT hive FROM hive h WHERE NOT EXISTS (SELECT FROM swarm s WHERE s.hive = h.hive AND bees > 6) ORDER BY 1;
SELECT h.hive, sizes FROM hive h
LEFT JOIN LATERAL (SELECT jsonb_agg(bees ORDER BY swarm) AS sizes FROM swarm s WHERE s.hive = h.hive) s ON true ORDER BY 1;
SELECT swarm FROM swarm s WHERE bees >= (SELECT max(bees) FROM swarm o WHERE o.hive = s.hive) ORDER BY 1;

WITH RECURSIVE descendants (swarm, line) AS (
  SELECT swarm, ARRAY[swarm] FROM swarm WHERE parent IS NULL
  UNION ALL
  SELECT s.swarm, line || s.swarm FROM descendants d JOIN swarm s ON s.parent = d.swarm)
SELECT * FROM descendants ORDER BY line;
WITH RECURSIVE ancestors AS (
  SELECT * FROM swarm WHERE swarm = 229
  UNION
  SELECT s.* FROM ancestors a, swarm s WHERE s.swarm = a.parent) CYCLE swarm SET looped USING path
SELECT swarm, looped FROM ancestors ORDER BY 1;
