-- The tables and the new-order transaction of a TPC-C-shaped business, by warehouse.
CREATE TABLE item (item_id int PRIMARY KEY, price numeric(6, 2) NOT NULL);
CREATE TABLE warehouse (w int PRIMARY KEY, tax numeric(4, 4) NOT NULL);
CREATE TABLE district (w int, d int, tax numeric(4, 4) NOT NULL, next_order int NOT NULL, PRIMARY KEY (w, d));
CREATE TABLE customer (w int, d int, c int, discount numeric(4, 4) NOT NULL, PRIMARY KEY (w, d, c));
CREATE TABLE stock (w int, item_id int, quantity int NOT NULL, orders int NOT NULL, PRIMARY KEY (w, item_id));
CREATE TABLE orders (w int, d int, o int, c int, entered timestamptz, PRIMARY KEY (w, d, o));
CREATE TABLE undelivered (w int, d int, o int, PRIMARY KEY (w, d, o));
CREATE TABLE order_line (w int, d int, o int, n int, item_id int, amount numeric(8, 2), PRIMARY KEY (w, d, o, n));

SELECT create_reference_table('item');
SELECT create_distributed_table(name, 'w')
FROM unnest('{warehouse,district,customer,stock,orders,undelivered,order_line}'::regclass[]) name;

INSERT INTO item SELECT i, 1 + i % 99 FROM generate_series(1, 5000) i;
INSERT INTO warehouse SELECT w, 0.1 FROM generate_series(1, 24) w;
INSERT INTO district SELECT w, d, 0.05, 1 FROM generate_series(1, 24) w, generate_series(1, 10) d;
INSERT INTO customer
SELECT w, d, c, 0.02 FROM generate_series(1, 24) w, generate_series(1, 10) d, generate_series(1, 300) c;
INSERT INTO stock SELECT w, i, 50, 0 FROM generate_series(1, 24) w, generate_series(1, 5000) i;
VACUUM ANALYZE item, warehouse, district, customer, stock;

-- Ten lines, all from the customer's own warehouse. Items are taken in order, so that orders cannot deadlock.
CREATE PROCEDURE new_order(at int, district_id int, customer_id int, first_item int) LANGUAGE plpgsql AS $$
DECLARE
  factor numeric;
  district_tax numeric;
  number int;
  unit_price numeric;
  ordered int;
BEGIN
  SELECT (1 - discount) * (1 + tax) INTO factor FROM customer JOIN warehouse USING (w)
  WHERE w = at AND d = district_id AND c = customer_id;
  UPDATE district SET next_order = next_order + 1 WHERE w = at AND d = district_id
  RETURNING next_order, tax INTO number, district_tax;
  INSERT INTO orders VALUES (at, district_id, number, customer_id, now());
  INSERT INTO undelivered VALUES (at, district_id, number);
  FOR line IN 1..10 LOOP
    ordered := first_item + 97 * line;
    SELECT price INTO unit_price FROM item WHERE item_id = ordered;
    UPDATE stock SET quantity = CASE WHEN quantity > 15 THEN quantity - 5 ELSE quantity + 86 END, orders = orders + 1
    WHERE w = at AND item_id = ordered;
    INSERT INTO order_line VALUES (at, district_id, number, line, ordered, 5 * unit_price * factor * (1 + district_tax));
  END LOOP;
END $$;
SELECT create_distributed_function('new_order(int, int, int, int)', 'at', colocate_with => 'warehouse');
