-- Tables for the short transactions.
CREATE TABLE purchase (tenant_id int, purchase_id bigint, placed_at timestamptz, PRIMARY KEY (tenant_id, purchase_id));
CREATE TABLE purchase_item (
  tenant_id int,
  purchase_id bigint,
  item_no int,
  product_id int,
  price numeric(10, 2),
  PRIMARY KEY (tenant_id, purchase_id, item_no)
);
CREATE TABLE payment (tenant_id int, purchase_id bigint, amount numeric(10, 2), PRIMARY KEY (tenant_id, purchase_id));
CREATE TABLE account (branch_id int, account_id int, balance bigint NOT NULL, PRIMARY KEY (branch_id, account_id));
CREATE TABLE event (tenant_id int, kind int, payload text);
CREATE TABLE local_note (note_id int PRIMARY KEY, body text);

SELECT create_distributed_table('purchase', 'tenant_id');
SELECT create_distributed_table('purchase_item', 'tenant_id');
SELECT create_distributed_table('payment', 'tenant_id');
SELECT create_distributed_table('account', 'branch_id');
SELECT create_distributed_table('event', 'tenant_id');

CREATE PROCEDURE place_order(tenant int, id bigint, product int) LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO purchase VALUES (tenant, id, now());
  FOR n IN 1..5 LOOP
    INSERT INTO purchase_item VALUES (tenant, id, n, product, 9.99);
  END LOOP;
  INSERT INTO payment VALUES (tenant, id, 49.95);
END $$;
SELECT create_distributed_function('place_order(int, bigint, int)', 'tenant', colocate_with => 'purchase');

INSERT INTO account SELECT b, a, 1000 FROM generate_series(1, 20) b, generate_series(1, 5000) a;
INSERT INTO local_note SELECT n, md5(n::text) FROM generate_series(1, 50000) n;
VACUUM ANALYZE account, local_note;
