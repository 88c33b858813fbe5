
-- The cluster's metadata. Every node has a full copy. src/catalog/rows.cpp reads the columns by position.

CREATE TABLE colocate.catalog_node (
  node_id int PRIMARY KEY,
  -- A primary and its standbys, in any order. Empty until the home node is given an address.
  hosts text[] NOT NULL CONSTRAINT hosts_are_named CHECK (('' <> ALL (hosts)) IS TRUE),
  ports int[] NOT NULL CONSTRAINT one_port_for_each_host CHECK (
    cardinality(ports) = cardinality(hosts) AND (0 < ALL (ports) AND 65536 > ALL (ports)) IS TRUE),
  takes_shards boolean NOT NULL DEFAULT true,
  labels text[] NOT NULL DEFAULT '{}' CONSTRAINT labels_are_named CHECK (('' <> ALL (labels)) IS TRUE)
);

CREATE TABLE colocate.catalog_zone (
  zone_name text PRIMARY KEY,
  shard_count int NOT NULL CHECK (shard_count > 0),
  labels text[] NOT NULL,
  replicas int CHECK (replicas > 0), -- NULL: a copy on every node
  tablespace text
);

CREATE TABLE colocate.catalog_group (
  group_id int PRIMARY KEY,
  epoch bigint NOT NULL,
  open boolean NOT NULL, -- whether tables join it by default
  zone_name text,
  shard_count int NOT NULL DEFAULT 1, -- as asked for: splits and isolated tenants do not count
  name uuid -- identifies it in a dump
);

CREATE TABLE colocate.catalog_shard (
  group_id int NOT NULL,
  first_token bigint NOT NULL,
  last_token bigint NOT NULL,
  shard_id bigint NOT NULL,
  node_id int NOT NULL,
  pinned boolean NOT NULL DEFAULT false,
  PRIMARY KEY (group_id, first_token)
);
CREATE INDEX ON colocate.catalog_shard (shard_id);

-- Tables that are not listed have their parent's placement, or else are on the home node.
CREATE TABLE colocate.catalog_table (
  table_name regclass PRIMARY KEY,
  group_id int NOT NULL, -- 0 for a reference table
  key smallint[] NOT NULL,
  pending boolean NOT NULL,
  zone_name text -- of a reference table; other tables are in their group's
);
CREATE INDEX ON colocate.catalog_table (group_id);

-- The one row that differs between nodes.
CREATE TABLE colocate.catalog_self (node_id int NOT NULL);

CREATE SEQUENCE colocate.node_ids AS int;
CREATE SEQUENCE colocate.group_ids AS int;
CREATE SEQUENCE colocate.shard_ids;

INSERT INTO colocate.catalog_self VALUES (0);
INSERT INTO colocate.catalog_node VALUES (0, '{}', '{}', false);
INSERT INTO colocate.catalog_group VALUES (0, 1, false);
INSERT INTO colocate.catalog_shard VALUES (0, 0, 4294967295, 0, 0);

-- Invalidates caches and plans. It also keeps out pg_write_all_data, which needs no grant.
CREATE FUNCTION colocate.metadata_changed() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_metadata_changed';
REVOKE ALL ON FUNCTION colocate.metadata_changed() FROM PUBLIC;

DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY '{node,zone,group,shard,table,self}'::text[] LOOP
    EXECUTE format('CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON colocate.%1$I
                      FOR EACH ROW EXECUTE FUNCTION colocate.metadata_changed();
                    ALTER TABLE colocate.%1$I ENABLE ALWAYS TRIGGER changed;
                    GRANT SELECT ON colocate.%1$I TO PUBLIC', 'catalog_' || name);
  END LOOP;
END $$;
