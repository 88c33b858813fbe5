-- Aggregates, DISTINCT, grouping sets, windows, collations and paging over rows on several nodes.
CREATE TABLE catch (boat int, haul int, species text, port text, kilos numeric(7, 1), label text COLLATE "sv-x-icu");
SELECT create_distributed_table('catch', 'boat');

-- No rows at all, and no rows left by the filter.
SELECT count(*), count(DISTINCT port), sum(kilos), avg(haul), min(species), array_agg(boat), json_agg(boat) FROM catch;
SELECT port, sum(kilos) FROM catch GROUP BY port;
SELECT 'none' FROM catch HAVING max(boat) IS NULL;
SELECT port, count(*) FROM catch GROUP BY GROUPING SETS ((), port, ());

INSERT INTO catch
SELECT b, h, (ARRAY['cod', 'Hake', 'ling', 'Åland herring', 'zander'])[1 + (b + h) % 5],
       (ARRAY['Bergen', 'aalborg', NULL, 'Öckerö'])[1 + b % 4], CASE WHEN h < 4 THEN 10 ELSE b * h % 17 END,
       (ARRAY['öring', 'Abborre', 'ål', 'gös', 'Zoo'])[1 + b * h % 5]
FROM generate_series(1, 15) b, generate_series(1, 6) h;

SELECT count(*), max(kilos) FROM catch WHERE boat = 500;
SELECT count(*), max(kilos) FROM catch WHERE boat = 3 AND boat = 4;
SELECT count(*), max(kilos) FROM catch WHERE boat IN (SELECT 1 WHERE false);
SELECT count(*), max(kilos) FROM catch WHERE boat = ANY (ARRAY[]::int[]);
SELECT count(*), max(kilos) FROM catch WHERE boat = NULL OR boat IS NULL;
SELECT count(DISTINCT species) - 1, every(kilos > 0), string_agg(port, '') FROM catch WHERE NULL;
SELECT sum(kilos) FILTER (WHERE boat = 2), count(*) FILTER (WHERE haul > 99) FROM catch;
SELECT total FROM (SELECT count(*) AS total FROM catch WHERE haul < 0) nothing;
SELECT boat, count(*) FROM catch WHERE boat = 500 GROUP BY ROLLUP (boat);

-- LIMIT counts rows that DISTINCT has left.
SELECT DISTINCT sum(kilos) FROM catch GROUP BY boat, haul ORDER BY 1 DESC LIMIT 4 OFFSET 2;
SELECT DISTINCT ON (max(kilos)) max(kilos), boat, haul FROM catch GROUP BY 2, 3 ORDER BY max(kilos), 2, 3 LIMIT 5;
SELECT DISTINCT ON (haul) haul, boat FROM catch ORDER BY haul, boat DESC LIMIT 3;
SELECT DISTINCT boat, count(*) FROM catch GROUP BY boat, species ORDER BY 1, 2 LIMIT 6;
SELECT kilos FROM catch ORDER BY kilos DESC FETCH FIRST 2 ROWS WITH TIES;

-- An output's name hides a column's.
SELECT DISTINCT ON (c.boat, c.haul) c.boat, c.species AS haul FROM catch c WHERE boat < 4 ORDER BY c.boat, c.haul;
SELECT c.port AS species, count(*) FROM catch c GROUP BY c.port, c.species ORDER BY c.port, c.species;
SELECT haul AS boat, boat AS haul FROM catch ORDER BY catch.boat DESC, boat LIMIT 8;

SELECT port, species, grouping(port, species), sum(kilos), count(DISTINCT boat)
FROM catch GROUP BY ROLLUP (port, species) ORDER BY 3, 1, 2;
SELECT port, haul, grouping(haul), round(avg(kilos), 3)
FROM catch GROUP BY CUBE (port, haul) HAVING sum(kilos) > 100 ORDER BY 1, 2, 3, 4;
SELECT boat, haul, sum(kilos) FROM catch WHERE boat < 5 GROUP BY boat, ROLLUP (haul) ORDER BY 1, 2;
SELECT boat, count(*) FROM catch GROUP BY CUBE (boat) ORDER BY 1;

SELECT min(species), max(species), min(label), max(label) FROM catch;
SELECT min(species COLLATE "sv-x-icu"), max(species COLLATE "de-x-icu"), max(label COLLATE "POSIX") FROM catch;
SELECT haul, max(port COLLATE "de-x-icu") FROM catch GROUP BY haul ORDER BY haul;
SELECT DISTINCT label FROM catch ORDER BY label;
SELECT port FROM catch ORDER BY port COLLATE "de-x-icu" LIMIT 3;
SELECT count(*) FROM catch WHERE species COLLATE "de-x-icu" < 'd';
SELECT array_agg(species ORDER BY species COLLATE "sv-x-icu") FROM catch WHERE haul = 1;

-- Boats without a licence fall in one partition, whichever node they are on.
CREATE TABLE licence (boat int PRIMARY KEY, area text, quota int);
SELECT create_distributed_table('licence', 'boat');
INSERT INTO licence SELECT b, 'area ' || b % 3, nullif(b * 10, 40) FROM generate_series(1, 9) b;
SELECT c.boat, count(*) OVER (PARTITION BY l.boat) FROM catch c LEFT JOIN licence l USING (boat) WHERE haul = 1 ORDER BY 1;
SELECT l.boat, count(*) FROM catch c LEFT JOIN licence l ON l.boat = c.boat GROUP BY 1 ORDER BY 1;
SELECT DISTINCT c.boat, max(l.quota) OVER (PARTITION BY l.area)
FROM catch c LEFT JOIN licence l ON l.boat = c.boat WHERE c.boat IN (1, 4, 5, 8, 12, 13) ORDER BY 1;
SELECT boat, haul, sum(kilos) OVER (PARTITION BY boat ORDER BY haul), rank() OVER (ORDER BY kilos)
FROM catch ORDER BY 1, 2 LIMIT 14;

PREPARE next_page (bigint, bigint) AS SELECT boat, haul FROM catch ORDER BY kilos, boat, haul OFFSET $1 LIMIT $2;
SELECT format('EXECUTE next_page(%s, 3)', 3 * page) FROM generate_series(0, 7) page \gexec
SET plan_cache_mode = force_generic_plan;
EXECUTE next_page(88, NULL);
EXECUTE next_page(NULL, 2);
EXECUTE next_page(5, 0);
EXECUTE next_page(200, 5);
EXECUTE next_page(1, 9223372036854775807);
EXECUTE next_page(-1, 1);
EXECUTE next_page(1, -1);
