-- Options of COPY and forms of writes that came after PostgreSQL 15.
\set VERBOSITY default
SELECT current_setting('server_version_num')::int >= 160000 AS v16, current_setting('server_version_num')::int >= 170000 AS v17,
       current_setting('server_version_num')::int >= 180000 AS v18 \gset
CREATE DOMAIN grade AS int CHECK (VALUE < 10);
CREATE TABLE bale (bale serial PRIMARY KEY, grade grade DEFAULT 5, note text DEFAULT 'none');
CREATE TABLE sort (sort int PRIMARY KEY, name text);
SELECT create_distributed_table('bale', 'bale'), create_reference_table('sort');
SET client_min_messages = notice;

\if :v16
COPY bale FROM stdin (DEFAULT '\D');
\D	1	\D
\D	\D	b
7	\N	\D
\.
COPY bale (grade, bale) FROM stdin (FORMAT csv, DEFAULT 'D');
D,D
"D",D
\.
SELECT * FROM bale ORDER BY 1;
\endif

\if :v17
COPY bale FROM stdin (ON_ERROR ignore, LOG_VERBOSITY verbose);
10	1	a
x	1	bad key
11	12	bad domain
12	2	b
\.
COPY bale (grade) FROM stdin (ON_ERROR ignore);
1
y
2
\.
COPY bale FROM stdin (ON_ERROR ignore);
20	1	a
21	1
\.
COPY bale FROM stdin (ON_ERROR ignore);
z	1	a
10	1	duplicate
\.
COPY sort FROM stdin (FORMAT csv, ON_ERROR ignore, FORCE_NULL *);
1,""
q,b
\.
COPY bale TO stdout (ON_ERROR ignore);
SELECT * FROM bale ORDER BY 1;
TABLE sort;
WITH merged AS (
  MERGE INTO bale USING (VALUES (1), (2), (30), (31)) s (n) ON bale = n
  WHEN MATCHED THEN UPDATE SET bale = bale + 100
  WHEN NOT MATCHED THEN INSERT VALUES (n)
  WHEN NOT MATCHED BY SOURCE AND bale > 9 THEN DELETE
  RETURNING merge_action(), bale, n)
SELECT * FROM merged ORDER BY 1, 2;
MERGE INTO bale USING sort ON grade = sort WHEN NOT MATCHED BY SOURCE THEN UPDATE SET note = 'unsorted';
SELECT * FROM bale ORDER BY 1;
\endif

\if :v18
COPY bale FROM stdin (ON_ERROR ignore, REJECT_LIMIT 2, LOG_VERBOSITY silent);
a	1	a
40	1	a
b	1	a
\.
COPY bale FROM stdin (ON_ERROR ignore, REJECT_LIMIT 1);
a	1	a
41	1	a
b	1	a
\.
ALTER TABLE bale ADD COLUMN twice int GENERATED ALWAYS AS (bale * 2) VIRTUAL NOT NULL CHECK (twice < 1000);
COPY bale (bale) FROM stdin;
50
500
\.
WITH moved AS (UPDATE bale SET bale = bale + 200 RETURNING old.bale AS was, new.bale, new.twice) SELECT * FROM moved ORDER BY 1;
INSERT INTO bale VALUES (240), (1), (2) ON CONFLICT (bale) DO UPDATE SET note = 'again' RETURNING old.note, new.note;
DELETE FROM bale WHERE bale = 1 RETURNING WITH (OLD AS was) was, new;
\endif
