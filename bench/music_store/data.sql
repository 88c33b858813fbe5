-- The same rows on every run. At :scale 1 there are 50,000 customers, 518,000 invoices and 2.85 million
-- lines; the catalog of 275 artists, 347 albums and 3,503 tracks does not scale.
SELECT greatest(round(50000 * :scale), 1) AS customers, round(518000 * :scale) AS invoices \gset

\ir ../pseudorandom.sql

CREATE FUNCTION pg_temp.title(n int, salt int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN pg_temp.word(n, salt, '{Amber,Broken,Distant,Electric,Golden,Hollow,Midnight,Paper,Quiet,Restless,
                               Silver,Slow,Velvet,Wild,Winter,Crimson,Northern,Neon,Lonely,Burning}') || ' ' ||
       pg_temp.word(n, salt + 1, '{Anchor,Avenue,Echo,Engine,Garden,Harbour,Horizon,Lantern,Mirror,Orchard,
                                   Parade,River,Signal,Sparrow,Station,Thunder,Tide,Valley,Window,Wire}');

CREATE FUNCTION pg_temp.country(customer_id int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN pg_temp.word(customer_id, 1, '{USA,USA,USA,Canada,Canada,Brazil,France,Germany,India,Japan,Kenya,Norway,
                                      Portugal,Australia,Chile,Poland}');

CREATE FUNCTION pg_temp.price(track_id int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN CASE WHEN track_id % 16 = 0 THEN 1.99 ELSE 0.99 END;

-- A few tracks sell far more than the rest.
CREATE FUNCTION pg_temp.track_sold(line_id int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN pg_temp.pick(line_id, 2, pg_temp.pick(line_id, 3, 3503));

INSERT INTO genre
SELECT n, name
FROM unnest('{Rock,Jazz,Metal,Punk,Blues,Latin,Reggae,Pop,Soundtrack,Folk,Soul,Electronic,World,Hip Hop,Country,
              Classical,Opera,Ambient,Funk,Gospel,Ska,Disco,Swing,Comedy,Spoken Word}'::text[])
     WITH ORDINALITY AS g (name, n);
INSERT INTO media_type VALUES (1, 'MP3'), (2, 'AAC'), (3, 'FLAC'), (4, 'Ogg Vorbis'), (5, 'Video');

INSERT INTO artist SELECT n, 'The ' || pg_temp.title(n, 10) FROM generate_series(1, 275) n;
INSERT INTO album SELECT 1 + (n - 1) % 275, n, pg_temp.title(n, 20) FROM generate_series(1, 347) n;
INSERT INTO track
SELECT 1 + (n - 1) % 347, n, pg_temp.title(n, 30), pg_temp.pick((n - 1) % 347, 4, 25), pg_temp.pick(n, 5, 5),
       90000 + pg_temp.pick(n, 6, 300000), pg_temp.price(n)
FROM generate_series(1, 3503) n;

INSERT INTO playlist SELECT n, pg_temp.title(n, 40) || ' Mix' FROM generate_series(1, 18) n;
INSERT INTO playlist_track
SELECT p, t FROM generate_series(1, 18) p, generate_series(1, 3503) t WHERE pg_temp.pick(t, 100 + p, 7) = 1;

INSERT INTO employee VALUES
  (1, 'Ines Duarte', 'General manager', NULL), (2, 'Tomas Berg', 'Sales manager', 1),
  (3, 'Amara Okafor', 'Support agent', 2), (4, 'Kenji Mori', 'Support agent', 2),
  (5, 'Lucia Ferraro', 'Support agent', 2), (6, 'Noor Haddad', 'IT manager', 1),
  (7, 'Pavel Novak', 'IT staff', 6), (8, 'Ruth Adler', 'IT staff', 6);

INSERT INTO customer
SELECT n, pg_temp.word(n, 7, '{Ada,Bruno,Chen,Dara,Elif,Farid,Greta,Hugo,Imani,Jonas,Kaia,Luis,Mina,Nils}'),
       pg_temp.word(n, 8, '{Almeida,Brandt,Costa,Dubois,Eriksen,Fujita,Gupta,Horvat,Ito,Jensen,Kamau,Lopez}'),
       'customer' || n || '@example.com', pg_temp.country(n), 2 + pg_temp.pick(n, 9, 3)
FROM generate_series(1, :customers) n;

-- Invoice n has 1 + n % 10 lines, numbered from 10 n.
INSERT INTO invoice
SELECT pg_temp.pick(n, 11, :customers), n, timestamp '2020-01-01' + n * (interval '1825 days' / :invoices),
       pg_temp.country(pg_temp.pick(n, 11, :customers)),
       (SELECT sum(pg_temp.price(pg_temp.track_sold(line))) FROM generate_series(10 * n, 10 * n + n % 10) line)
FROM generate_series(1, :invoices) n;
INSERT INTO invoice_line
SELECT n, line, pg_temp.track_sold(line), pg_temp.price(pg_temp.track_sold(line)), 1
FROM generate_series(1, :invoices) n, generate_series(10 * n, 10 * n + n % 10) line;
