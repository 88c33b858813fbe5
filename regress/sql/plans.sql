-- Where the work of a statement is done. A plan is reduced to the steps that matter here: the coordinator's,
-- then in braces each fragment's nodes and steps, then its exchanges.
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION steps(node jsonb) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  kind text := node ->> 'Node Type';
  found text[] := '{}';
  child jsonb;
BEGIN
  IF node ? 'Node Plans' THEN
    found := ARRAY[format('{%s: %s}%s',
      CASE jsonb_array_length(coalesce(node -> 'Nodes', node -> 'Possible Nodes')) WHEN 1 THEN 'one node' ELSE 'nodes' END,
      (SELECT string_agg(DISTINCT step, ' ') FROM unnest(steps(jsonb_path_query_first(node -> 'Node Plans', '$.**.Plan'))) step),
      (SELECT string_agg(format(' <%s %s%s>', e ->> 'Strategy', e ->> 'Tables', ' by ' || (e ->> 'Key')), '')
       FROM jsonb_path_query(node, 'strict $.**.Exchanges[*]') e))];
  ELSIF kind = 'Aggregate' AND node ->> 'Partial Mode' = 'Partial' THEN
    found := '{partial}';
  ELSE
    found := array_remove(ARRAY[CASE
      WHEN kind IN ('Aggregate', 'Group', 'Unique') THEN 'group'
      WHEN kind IN ('Hash Join', 'Merge Join', 'Nested Loop') OR node ->> 'Parent Relationship' = 'SubPlan' THEN 'join'
      WHEN kind = 'Tid Scan' THEN 'tid'
      WHEN kind = 'ModifyTable' THEN lower(node ->> 'Operation')
      WHEN kind IN ('Limit', 'WindowAgg', 'LockRows', 'SetOp', 'Gather') THEN lower(kind) END, node ->> 'Relation Name'], NULL);
  END IF;
  FOR child IN SELECT jsonb_array_elements(node -> 'Plans') LOOP
    found := found || steps(child);
  END LOOP;
  RETURN found;
END $$;
CREATE FUNCTION plan(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  explained jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO explained;
  RETURN array_to_string(steps(explained -> 0 -> 'Plan'), ' ');
END $$;

CREATE TABLE shop (shop int PRIMARY KEY, town int, name text);
CREATE TABLE sale (shop bigint, sale int, item int, amount numeric, PRIMARY KEY (shop, sale));
CREATE TABLE item (item int PRIMARY KEY, maker int, name text);
CREATE TABLE review (review int PRIMARY KEY, sale int, words text);
CREATE TABLE town (town int PRIMARY KEY, name text);
CREATE TABLE memo (shop int, memo text);
SELECT create_distributed_table('shop', 'shop'), create_distributed_table('sale', 'shop'),
       create_distributed_table('item', 'item'), create_distributed_table('review', 'review'),
       create_reference_table('town');
INSERT INTO shop SELECT s, s % 10, 'shop ' || s FROM generate_series(1, 2000) s;
INSERT INTO sale SELECT 1 + s % 2000, s, 1 + s % 5000, s FROM generate_series(1, 60000) s;
INSERT INTO item SELECT i, i % 7, 'item ' || i FROM generate_series(1, 5000) i;
INSERT INTO review SELECT r, r, 'fine' FROM generate_series(1, 50000) r;
INSERT INTO town SELECT t, 'town ' || t FROM generate_series(0, 9) t;
INSERT INTO memo VALUES (1, 'a'), (2, 'b');
ANALYZE shop, sale, item, review, town, memo;

-- Routed whole.
SELECT plan('SELECT count(*) FROM shop JOIN sale USING (shop) WHERE shop = 7');
SELECT plan('SELECT * FROM town LEFT JOIN shop ON shop.town = town.town AND shop = 7');
SELECT plan('SELECT * FROM (SELECT shop, sum(amount) FROM sale GROUP BY shop) s WHERE shop IN (7, 7)');
SELECT plan('SELECT * FROM shop WHERE shop = current_setting(''port'')::int');
SELECT plan('UPDATE sale SET amount = 0 FROM shop WHERE shop.shop = sale.shop AND shop.shop = 7');
SELECT plan('INSERT INTO sale VALUES (7, 1, 1, 1), (7, 2, 2, 2)');

-- Colocated: joins, and whatever groups by the key, finish on the nodes.
SELECT plan('SELECT * FROM shop LEFT JOIN sale USING (shop) JOIN town USING (town)');
SELECT plan('SELECT shop, count(*) FROM shop FULL JOIN sale USING (shop) GROUP BY shop');
SELECT plan('SELECT * FROM shop s WHERE NOT EXISTS (SELECT FROM sale WHERE shop = s.shop)');
SELECT plan('SELECT * FROM shop WHERE shop IN (SELECT shop FROM sale GROUP BY shop HAVING count(*) > 1)');
SELECT plan('SELECT (SELECT max(amount) FROM sale WHERE shop = s.shop) FROM shop s');
SELECT plan('SELECT shop, rank() OVER (PARTITION BY shop ORDER BY amount) FROM sale');
SELECT plan('SELECT DISTINCT shop, item FROM sale');
SELECT plan('SELECT shop FROM shop EXCEPT SELECT shop FROM sale');
SELECT plan('INSERT INTO sale SELECT shop, -1, 0, 0 FROM shop');
CREATE TABLE visit (shop int, stamp int GENERATED ALWAYS AS IDENTITY);
SELECT create_distributed_table('visit', 'shop');
SELECT plan('INSERT INTO visit (shop) SELECT shop FROM shop');
SELECT plan('MERGE INTO shop USING sale ON sale.shop = shop.shop WHEN NOT MATCHED THEN INSERT VALUES (sale.shop)');

-- Split in two.
SELECT plan('SELECT town, avg(amount) FROM shop JOIN sale USING (shop) GROUP BY town');
SELECT plan('SELECT count(DISTINCT shop), sum(amount) FROM sale');
SELECT plan('SELECT count(DISTINCT item), sum(amount) FROM sale');
SELECT plan('SELECT item, sum(amount) FROM sale GROUP BY ROLLUP (item)');
SELECT plan('SELECT * FROM sale ORDER BY amount DESC LIMIT 5 OFFSET 5');
SELECT plan('SELECT * FROM sale ORDER BY amount LIMIT 5 FOR UPDATE SKIP LOCKED');

-- Bounded joins need no setting.
SELECT plan('SELECT * FROM sale JOIN item USING (item) WHERE shop = 7');
SELECT plan('SELECT * FROM item LEFT JOIN sale USING (item) WHERE item = 7');
SELECT plan('SELECT * FROM (SELECT * FROM sale ORDER BY amount LIMIT 3) s JOIN item USING (item)');
SELECT plan('SELECT * FROM sale JOIN item USING (item) WHERE shop = (SELECT max(shop) FROM shop)');
SELECT plan('SELECT * FROM memo JOIN shop USING (shop)');
SELECT plan('SELECT * FROM sale WHERE amount > (SELECT avg(item) FROM item)');
SELECT plan('INSERT INTO review SELECT sale, sale, NULL FROM sale');

-- Long lists and unnested arrays go to their owners.
SELECT plan(format('SELECT * FROM sale WHERE (shop, sale) IN (%s)', string_agg(format('(7, %s)', n), ', ')))
FROM generate_series(1, 3000) n;
SELECT plan('SELECT * FROM sale JOIN unnest(''{7, 7}''::int[]) shop USING (shop)');

-- A row is fetched by its ctid.
SELECT plan('DELETE FROM sale WHERE ctid = ANY (ARRAY(SELECT ctid FROM sale LIMIT 10))');
SELECT plan('DELETE FROM sale WHERE ctid IN (SELECT ctid FROM sale LIMIT 10)');

-- Nodes use parallel query.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT plan('SELECT sum(amount) FROM sale WHERE item > 7');
ROLLBACK;

-- The refusal.
SELECT * FROM sale JOIN item USING (item);
SELECT * FROM shop s WHERE EXISTS (SELECT FROM item WHERE maker = s.town);
SELECT * FROM sale JOIN town ON town = item JOIN item USING (item);
SELECT * FROM shop, item;
DELETE FROM sale USING review WHERE review.sale = sale.sale;
CREATE TABLE apart (shop int);
SELECT create_distributed_table('apart', 'shop', colocate_with => 'none');
SELECT * FROM shop JOIN apart USING (shop);
CREATE FUNCTION sold() RETURNS SETOF sale LANGUAGE sql STABLE AS 'SELECT * FROM sale';
SELECT * FROM sold() JOIN item USING (item);
SELECT plan('SELECT count(*) FROM sold() JOIN shop USING (shop)');

-- With the setting, the cheapest way to move is chosen.
SET colocate.enable_repartition_joins = on;
SELECT plan('SELECT * FROM sale JOIN item USING (item)');
SELECT plan('SELECT * FROM sale JOIN review USING (sale)');
SELECT plan('SELECT * FROM sale JOIN review ON review = sale.sale');
SELECT plan('SELECT * FROM sale JOIN shop ON amount < town');
SELECT plan('SELECT * FROM item JOIN sale USING (item) JOIN shop USING (shop)');
SELECT plan('UPDATE shop SET name = words FROM review WHERE review.sale = shop.shop');
SELECT plan('SELECT maker, sum(amount) FROM sale JOIN item USING (item) GROUP BY maker');
SELECT plan('SELECT shop.name, count(*) FROM item JOIN shop ON town = maker GROUP BY 1');

-- A plan that was made with the setting on does not outlive it.
PREPARE shuffle AS SELECT count(*) FROM sale JOIN item USING (item);
EXECUTE shuffle;
RESET colocate.enable_repartition_joins;
EXECUTE shuffle;

-- What has no meaning across nodes.

BEGIN;
DECLARE place CURSOR FOR SELECT * FROM sale FOR UPDATE;
UPDATE sale SET shop = 1 WHERE CURRENT OF place;
ROLLBACK;
