-- Keys, rows and schemas unlike the Music Store's.
\set rows 'ceil(100000 * ':scale')::int'

CREATE TABLE by_text (tenant text PRIMARY KEY, visits int NOT NULL);
CREATE TABLE by_uuid (tenant uuid PRIMARY KEY, visits int NOT NULL);
CREATE TABLE by_number (tenant int PRIMARY KEY, other int NOT NULL);
CREATE TABLE setting (setting_id int PRIMARY KEY, value int NOT NULL);
CREATE TABLE daily (tenant int, day date, amount int, PRIMARY KEY (tenant, day)) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE daily_%s PARTITION OF daily FOR VALUES FROM (%L) TO (%L)', n, day, day + 1)
FROM generate_series(0, 364) n, LATERAL (SELECT date '2025-01-01' + n) d (day) \gexec
SELECT format('CREATE TABLE wide (tenant int PRIMARY KEY, %s)', string_agg(format('c%s text', n), ', '))
FROM generate_series(1, 100) n \gexec
SELECT format('CREATE TABLE link_%s (tenant int, id int, next int, PRIMARY KEY (tenant, id))', n)
FROM generate_series(1, 10) n \gexec

SELECT create_reference_table('setting');
SELECT create_distributed_table(name, 'tenant')
FROM unnest(ARRAY['by_text', 'by_uuid', 'by_number', 'wide']::regclass[]
            || ARRAY(SELECT ('link_' || n)::regclass FROM generate_series(1, 10) n)) name;
SELECT create_distributed_table('daily', 'tenant');

INSERT INTO by_text SELECT 'tenant-' || n, 0 FROM generate_series(1, :rows) n;
INSERT INTO by_uuid SELECT ('a3f1c2d4-77e0-4b5c-9d1e-00000' || 1000000 + n)::uuid, 0 FROM generate_series(1, :rows) n;
INSERT INTO by_number SELECT n, n * 7 FROM generate_series(1, :rows) n;
CREATE INDEX ON by_number (other);
INSERT INTO setting SELECT n, 0 FROM generate_series(1, 10000) n;
INSERT INTO daily SELECT t, date '2025-01-01' + d, t + d FROM generate_series(1, 1000) t, generate_series(0, 364) d;
SELECT format('INSERT INTO wide SELECT n, %s FROM generate_series(1, %s) n',
              string_agg(format('left(md5((n + %s)::text), 16)', n), ', '), :rows / 5)
FROM generate_series(1, 100) n \gexec
SELECT format('INSERT INTO link_%s SELECT t, i, (i + %1$s) %% 10 FROM generate_series(1, %s) t, generate_series(0, 9) i',
              n, :rows / 10)
FROM generate_series(1, 10) n \gexec

CREATE FUNCTION visit(first int, many int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  total bigint := 0;
  found_one int;
BEGIN
  FOR n IN first..first + many - 1 LOOP
    SELECT other INTO found_one FROM by_number WHERE tenant = n;
    total := total + coalesce(found_one, 0);
  END LOOP;
  RETURN total;
END $$;
VACUUM ANALYZE;
