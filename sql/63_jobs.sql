
-- Only the home node's has rows. src/relocate/job.cpp reads the first columns by position.
CREATE TABLE colocate.catalog_job (
  job_id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  owner oid NOT NULL,
  state text NOT NULL DEFAULT 'running',
  outcome text, -- the state that it ends in, once it has been told to stop
  bytes_per_second bigint NOT NULL,
  attempts int NOT NULL DEFAULT 0,
  step int NOT NULL DEFAULT 0,
  stage smallint NOT NULL DEFAULT 0,
  steps bytea[] NOT NULL,
  weights float8[] NOT NULL,
  record bytea NOT NULL DEFAULT '',
  error_code text,
  error text,
  error_detail text,
  search_path text NOT NULL,
  description text NOT NULL,
  phase text DEFAULT 'starting',
  progress float8 NOT NULL DEFAULT 0,
  rows_copied bigint NOT NULL DEFAULT 0,
  bytes_copied bigint NOT NULL DEFAULT 0,
  bytes_freed bigint NOT NULL DEFAULT 0,
  bytes_reusable bigint NOT NULL DEFAULT 0,
  started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  finished_at timestamptz
);
CREATE UNIQUE INDEX one_active_job ON colocate.catalog_job ((true)) WHERE state IN ('running', 'halted');

-- A job runs as a superuser, so pg_write_all_data must not be enough to write one.
CREATE TRIGGER changing BEFORE INSERT OR UPDATE OR DELETE ON colocate.catalog_job
  EXECUTE FUNCTION colocate.move_changed();

CREATE FUNCTION colocate.visible_jobs() RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_visible_jobs';

CREATE VIEW colocate.jobs AS
SELECT job_id, description, state, phase, round(progress::numeric * 100, 1) AS percent_done,
       CASE WHEN state = 'running' AND progress >= 0.01
            THEN date_trunc('second', (clock_timestamp() - started_at) * ((1 - progress) / progress))
       END AS time_left,
       least(step + 1, cardinality(weights)) AS step, cardinality(weights) AS steps,
       rows_copied, bytes_copied, bytes_freed, bytes_reusable, nullif(bytes_per_second, 0) AS bytes_per_second,
       found ->> 'owner_name' AS owner, started_at, finished_at, error
FROM jsonb_array_elements(colocate.visible_jobs()) AS found, jsonb_populate_record(NULL::colocate.catalog_job, found);
GRANT SELECT ON colocate.jobs TO PUBLIC;

CREATE FUNCTION colocate.dry_run(command text)
  RETURNS TABLE (table_name regclass, from_node int, to_node int, rows bigint, bytes bigint, disk_needed bigint)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_dry_run';

CREATE FUNCTION colocate.start_job(command text) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_start_job';

CREATE FUNCTION colocate.wait_for_job(job_id bigint DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_wait_for_job';

CREATE FUNCTION colocate.cancel_job(job_id bigint DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_cancel_job';

CREATE FUNCTION colocate.throttle_job(job_id bigint, bytes_per_second bigint) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_throttle_job';

CREATE FUNCTION colocate.finish_job(job_id bigint) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_finish_job';
