
-- How nodes know each other. Row security with no policy also keeps out pg_read_all_data.
CREATE TABLE colocate.cluster_secret (
  login text NOT NULL, -- the superuser that nodes log in as
  secret text NOT NULL,
  previous text -- still accepted, while a rotation reaches every node
);
ALTER TABLE colocate.cluster_secret
  ENABLE ROW LEVEL SECURITY, ALTER secret SET STATISTICS 0, ALTER previous SET STATISTICS 0;
INSERT INTO colocate.cluster_secret VALUES (current_user, gen_random_uuid()::text || gen_random_uuid());

-- The distributed transactions that this node has decided to commit, until every node has done so.
CREATE TABLE colocate.decisions (token bigint NOT NULL);
ALTER TABLE colocate.decisions ENABLE ROW LEVEL SECURITY;

CREATE FUNCTION colocate.replace_secret(keep_previous boolean) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_replace_secret';

-- Until the first commit has reached every node, some know only the old secret.
CREATE PROCEDURE colocate.rotate_secret() LANGUAGE plpgsql AS $$
BEGIN
  PERFORM colocate.replace_secret(true);
  COMMIT;
  PERFORM colocate.replace_secret(false);
END $$;

CREATE FUNCTION colocate.create_restore_point(name text) RETURNS pg_lsn
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_create_restore_point';

REVOKE ALL ON ROUTINE colocate.replace_secret, colocate.rotate_secret, colocate.create_restore_point FROM PUBLIC;
