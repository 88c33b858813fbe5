-- A ctid names one row, although every node has a row at the same place.
CREATE TABLE visit (site int, page text, seconds int);
CREATE TABLE site (site int PRIMARY KEY, name text);
SELECT create_distributed_table('visit', 'site');
SELECT create_distributed_table('site', 'site');
INSERT INTO site SELECT n, 'site ' || n FROM generate_series(0, 19) n;
INSERT INTO visit SELECT n % 20, 'page ' || n % 3, n FROM generate_series(1, 1200) n;

SELECT count(DISTINCT ctid), count(DISTINCT ctid::text) FROM visit;
SELECT count(*) FROM (SELECT FROM visit GROUP BY ctid) g;
SELECT count(v.ctid), count(*) FROM site s LEFT JOIN visit v ON v.site = s.site AND v.seconds < 5;
SELECT count(*) FROM site s JOIN visit v USING (site) WHERE v.ctid IN (SELECT min(ctid) FROM visit);
SELECT count(*) FROM visit WHERE ctid < '(2,0)' OR ctid >= '(2,0)';
SELECT count(*) FROM visit WHERE ctid = NULL OR ctid = ANY ('{NULL,"(900,1)"}');
SELECT sum(x.n) FROM site s, LATERAL (SELECT count(DISTINCT v.ctid) n FROM visit v JOIN site o ON o.site = v.site AND o.site = s.site) x;
SELECT count(DISTINCT o.ctid), max(n.names), min(o.tableoid::regclass::text)
FROM site s LEFT JOIN (site o JOIN LATERAL (SELECT o.name || s.name) n (names) ON true) ON o.site = s.site;
SELECT o.tableoid = 'site'::regclass::oid, n.names, (o).name, length(o::text)
FROM site s LEFT JOIN (site o JOIN LATERAL (SELECT o.name || s.name) n (names) ON true) ON o.site = s.site ORDER BY 2;

-- One statement's ctid serves the next, whether or not they name the key.
CREATE FUNCTION keep(tid) RETURNS bool LANGUAGE sql AS $$ SELECT set_config('app.found', $1::text, false) <> '' $$;
CREATE FUNCTION kept() RETURNS tid LANGUAGE sql STABLE AS $$ SELECT current_setting('app.found')::tid $$;
SELECT keep((SELECT ctid FROM visit WHERE site = 7 AND seconds = 7));
SELECT site, seconds FROM visit WHERE ctid = kept();
WITH moved AS (UPDATE visit SET seconds = -7 WHERE kept() = ctid RETURNING ctid) SELECT keep(ctid) FROM moved;
SELECT seconds FROM visit WHERE site = 7 AND ctid = kept();
SELECT seconds FROM visit WHERE ctid <> ALL (ARRAY(SELECT ctid FROM visit WHERE seconds > 0));
WITH added AS (INSERT INTO visit VALUES (4, 'new', 0) RETURNING ctid) SELECT keep(ctid) FROM added;
DELETE FROM visit WHERE ctid IN (kept(), '(900,1)') RETURNING page;

-- Deleting in batches, and deleting duplicates.
DELETE FROM visit WHERE ctid IN (SELECT ctid FROM visit ORDER BY seconds LIMIT 100);
DELETE FROM visit WHERE ctid = ANY (ARRAY(SELECT ctid FROM visit ORDER BY seconds LIMIT 50 FOR UPDATE SKIP LOCKED));
WITH batch AS (SELECT ctid FROM visit ORDER BY seconds LIMIT 25) DELETE FROM visit v USING batch WHERE v.ctid = batch.ctid;
SELECT count(*), min(seconds) FROM visit;
DELETE FROM visit a USING visit b WHERE a.site = b.site AND a.page = b.page AND a.ctid < b.ctid;
DELETE FROM visit WHERE ctid NOT IN (SELECT min(ctid) FROM visit GROUP BY page);
SELECT page, count(*) FROM visit GROUP BY page ORDER BY page;
