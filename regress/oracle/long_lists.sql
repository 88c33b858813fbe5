-- Long lists of alternatives, which become arrays, and arrays that are unnested.
CREATE TYPE shade AS ENUM ('dark', 'light');
CREATE TABLE seat (hall bigint, place int, label varchar(8), shade shade, price numeric);
CREATE TABLE ticket (hall int, place int, buyer text);
SELECT create_distributed_table('seat', 'hall');
SELECT create_distributed_table('ticket', 'hall');
INSERT INTO seat SELECT nullif(h, 0), nullif(p, 0), 's' || p, (enum_range(NULL::shade))[1 + p % 2], h + p / 2.0
FROM generate_series(0, 30) h, generate_series(0, 5) p;
INSERT INTO ticket SELECT h, h % 6, 'buyer ' || h FROM generate_series(1, 30) h;

CREATE FUNCTION listed(item text, separator text DEFAULT ', ') RETURNS text LANGUAGE sql
  AS $$ SELECT string_agg(format(item, n, n % 6), separator) FROM generate_series(1, 20) n $$;
SELECT format('SELECT hall, place FROM seat WHERE %s ORDER BY 1, 2', condition) FROM unnest(ARRAY[
  format('(hall, place) IN (%s)', listed('(%s, %s)')),
  format('(hall, place) IN (%s, (NULL::int, 1), (25, NULL::int), (1, 1))', listed('(%s, %s)')),
  format('(hall, place) IN (%s, (5000000000, 1))', listed('(%s, %s)')),
  format('(hall, place) IN (%s) AND price > 2', listed('(7, %s)')),
  format('(hall, place) NOT IN (%s) AND hall < 3', listed('(%s, %s)')),
  format('(label, hall, shade) IN (%s)', listed('(''s%2$s'', %1$s, ''dark'')')),
  format('(price, place) IN (%s)', listed('(%s, %s)')),
  format('(%s) AND place = 1', listed('hall = %s', ' OR ')),
  format('(%s OR place = 5) AND hall > 18', listed('hall = %s', ' OR ')),
  format('EXISTS (SELECT FROM ticket t WHERE t.hall = seat.hall AND (t.place, seat.place) IN (%s))', listed('(%s, %s)')),
  '(hall, place) IN (SELECT * FROM unnest(ARRAY[3, 4, 9], ARRAY[1, 2]))',
  'hall IN (SELECT n FROM unnest(ARRAY[20, 21]) WITH ORDINALITY u (value, n))',
  'hall IN (SELECT b FROM ROWS FROM (unnest(ARRAY[(1, 2, ''x'')::ticket]), unnest(ARRAY[9])) u (a, b, c, d))'
]) condition \gexec

SELECT format('UPDATE seat SET price = 0 WHERE (hall, place) IN (%s, (1, 1))', listed('(%s, %s)')),
       format('DELETE FROM ticket WHERE (hall, place) IN (%s) RETURNING 1', listed('(%s, 1)')),
       format('PREPARE pick AS SELECT count(*) FROM seat WHERE (hall, place) IN (%s) AND price = 0', listed('($1, %2$s)')),
       'EXECUTE pick (4)', 'EXECUTE pick (6)', 'EXECUTE pick (NULL)' \gexec

-- The shorter array is padded with nulls, which are keys too.
SELECT format('INSERT INTO ticket SELECT * FROM unnest(ARRAY[%s], ARRAY[1, 2])', n) FROM generate_series(40, 45) n \gexec
SELECT * FROM ticket WHERE hall IS NULL OR hall >= 40 ORDER BY 1, 2;
SELECT count(*) FROM ticket WHERE hall IS NULL;
