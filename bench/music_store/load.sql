-- Creates, distributes and fills the Music Store: psql -v scale=0.1 -f load.sql
\if :{?scale}
\else
  \set scale 1
\endif
\ir schema.sql
\ir distribute.sql
\ir data.sql

CREATE INDEX ON album (album_id);
CREATE INDEX ON track (track_id);
CREATE INDEX ON customer (email);
CREATE INDEX ON invoice (invoice_id);
CREATE INDEX ON invoice (invoice_date);

ALTER TABLE album ADD FOREIGN KEY (artist_id) REFERENCES artist;
ALTER TABLE track ADD FOREIGN KEY (genre_id) REFERENCES genre;
ALTER TABLE track ADD FOREIGN KEY (media_type_id) REFERENCES media_type;
ALTER TABLE invoice ADD FOREIGN KEY (customer_id) REFERENCES customer;
ALTER TABLE playlist_track ADD FOREIGN KEY (playlist_id) REFERENCES playlist;

VACUUM ANALYZE genre, media_type, artist, album, track, employee, customer, invoice, invoice_line, playlist,
  playlist_track;
