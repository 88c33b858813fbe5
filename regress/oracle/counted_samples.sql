-- SYSTEM_ROWS gives the number of rows that it asks for, however many nodes have some.
CREATE EXTENSION tsm_system_rows;
CREATE TABLE ticket (ticket int PRIMARY KEY, gone int, prize int);
ALTER TABLE ticket DROP gone;
SELECT create_distributed_table('ticket', 'ticket');
INSERT INTO ticket SELECT generate_series(1, 60);

SELECT count(*), count(DISTINCT t), count(DISTINCT ctid) FROM ticket t TABLESAMPLE system_rows(5);
SELECT count(*) FROM ticket TABLESAMPLE system_rows(100);
SELECT count(*) FROM ticket a TABLESAMPLE system_rows(5) JOIN ticket b USING (ticket);
SELECT n, count(*) FROM generate_series(1, 3) n, ticket TABLESAMPLE system_rows(n) GROUP BY n ORDER BY n;
SELECT count(*) FROM (SELECT FROM ticket TABLESAMPLE system_rows(4) FOR UPDATE) locked;
UPDATE ticket SET prize = 1 WHERE ticket IN (SELECT ticket FROM ticket TABLESAMPLE system_rows(7));
