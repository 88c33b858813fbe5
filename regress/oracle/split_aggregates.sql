-- Aggregates that are split into a node half and a coordinator half.
CREATE TYPE grade AS ENUM ('low', 'mid', 'high');
CREATE TABLE reading (id int, g int, n int, big bigint, x numeric, f float8, t text, d interval, e grade, a int[]);
SELECT create_distributed_table('reading', 'id');
INSERT INTO reading
SELECT i, i % 4, nullif(i % 7, 0), i * 10000000000, i / 8.0, i / 4.0, chr(65 + i % 50), i * interval '1 hour',
       (enum_range(NULL::grade))[1 + i % 3], ARRAY[i % 5, i]
FROM generate_series(1, 600) i;
INSERT INTO reading (id, g) VALUES (0, 9);

\set built_in 'count(*), count(n), sum(n), avg(n), sum(big), avg(big), sum(x), avg(x), var_samp(x), stddev_pop(n), sum(f), avg(f), avg(d), min(t), max(t COLLATE "C"), min(e), max(e), max(a), bool_and(n > 0), bit_or(n), regr_count(f, n), count(*) FILTER (WHERE n > 3)'
SELECT :built_in FROM reading;
SELECT :built_in FROM reading WHERE id < 0;
SELECT g, :built_in FROM reading GROUP BY g ORDER BY g;
SELECT g, e, sum(x), avg(n), grouping(g, e) FROM reading GROUP BY ROLLUP (g, e) ORDER BY 1, 2, 5;
SELECT g, sum(x) / count(DISTINCT n), max(e) FROM reading WHERE g < 9 GROUP BY g HAVING avg(x) > 37.5 ORDER BY g;

-- Users' aggregates: an initial state, a strict combine function, a polymorphic state, extra final arguments.
CREATE AGGREGATE longest_sum(numeric) (sfunc = numeric_add, stype = numeric, combinefunc = numeric_add, initcond = '0');
CREATE FUNCTION sorted(anycompatiblearray, anycompatible) RETURNS anycompatiblearray
  LANGUAGE sql IMMUTABLE AS 'SELECT array_agg(DISTINCT v ORDER BY v) FROM unnest($1) v';
CREATE AGGREGATE kinds(anycompatible) (sfunc = array_append, stype = anycompatiblearray, combinefunc = array_cat,
                                       finalfunc = sorted, finalfunc_extra);
CREATE TYPE span AS (lowest grade, total int);
CREATE FUNCTION join_spans(a span, b span) RETURNS span LANGUAGE plpgsql IMMUTABLE STRICT
  AS 'BEGIN RETURN ROW(least(a.lowest, b.lowest), a.total + b.total)::span; END';
CREATE AGGREGATE span_of(span) (sfunc = join_spans, stype = span, combinefunc = join_spans);
SELECT g, longest_sum(x), kinds(e), kinds(n), span_of(CASE WHEN e IS NOT NULL THEN ROW(e, 1)::span END)
FROM reading GROUP BY g ORDER BY g;
SELECT longest_sum(x), kinds(e), span_of(ROW(e, 1)::span) FROM reading WHERE id < 0;

-- An initial state that must count once.
CREATE AGGREGATE sum_from_100(int) (sfunc = int4pl, stype = int, combinefunc = int4pl, initcond = '100');
CREATE AGGREGATE damped_mean(int) (sfunc = int4_avg_accum, stype = bigint[], combinefunc = int4_avg_combine,
                                   finalfunc = int8_avg, initcond = '{10,0}');
CREATE AGGREGATE at_least_5(int) (sfunc = int4larger, stype = int, combinefunc = int4larger, initcond = '5');
SELECT g, sum_from_100(n), damped_mean(n), at_least_5(n) FROM reading GROUP BY ROLLUP (g) ORDER BY g;
SELECT sum_from_100(n), damped_mean(n), at_least_5(n) FROM reading WHERE id < 0;

-- Under parallel query on the nodes, and from an index.
CREATE INDEX ON reading (x);
ANALYZE reading;
SELECT min(x), max(x) FROM reading;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT :built_in FROM reading WHERE g < 10;
SELECT g, :built_in FROM reading WHERE g < 10 GROUP BY g ORDER BY g;
