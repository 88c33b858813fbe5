-- SERIALIZABLE transactions on one key that also read reference tables, before and after.
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE item (id int PRIMARY KEY, gone int, price int, size size, about text);
CREATE TABLE purchase (shop int, id serial, item int, price int, PRIMARY KEY (shop, id));
SELECT create_reference_table('item');
SELECT create_distributed_table('purchase', 'shop');
ALTER TABLE purchase ADD FOREIGN KEY (item) REFERENCES item;
INSERT INTO item VALUES (1, 0, 10, 'small', repeat('long', 5000)), (2, 0, 20, 'large', NULL);
ALTER TABLE item DROP gone, ADD stocked boolean DEFAULT true;
CREATE VIEW price_list AS SELECT id, price FROM item;
CREATE FUNCTION buy(buyer int, wanted int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE cost int := (SELECT price FROM item WHERE id = wanted);
BEGIN
  INSERT INTO purchase (shop, item, price) VALUES (buyer, wanted, cost);
  RETURN (SELECT sum(price) FROM purchase WHERE shop = buyer) + (SELECT count(*) FROM price_list);
END $$;

SET default_transaction_isolation = serializable;
BEGIN;
SELECT nextval('purchase_id_seq');
SELECT price FROM price_list WHERE id = 1;
INSERT INTO purchase (shop, item, price) VALUES (1, 1, 10), (1, 2, 20);
SELECT count(*) FROM item;
COMMIT;
BEGIN;
INSERT INTO purchase (shop, item, price) VALUES (2, 1, (SELECT price FROM item WHERE id = 1));
INSERT INTO purchase (shop, item, price) SELECT 2, id, price FROM item ORDER BY id;
COPY purchase (shop, item, price) FROM STDIN;
2	2	20
\.
SELECT size, sum(purchase.price) FROM purchase JOIN item ON item.id = item WHERE shop = 2 GROUP BY 1 ORDER BY 1;
COPY item (id, price) TO STDOUT;
COMMIT;
SELECT buy(3, 1);
SELECT buy(4, 2);
SELECT buy(5, 2);

-- A transaction that changes a reference table reads its own changes.
BEGIN;
SELECT sum(price) FROM item;
UPDATE item SET price = price + 1;
SAVEPOINT s;
DELETE FROM item WHERE id = 3;
ROLLBACK TO s;
INSERT INTO item VALUES (3, 30, 'large');
SELECT sum(price) FROM item;
COMMIT;
BEGIN;
UPDATE item SET price = price + 1;
SELECT sum(price) FROM item;
COMMIT;

RESET default_transaction_isolation;
SELECT * FROM purchase ORDER BY shop, id;
