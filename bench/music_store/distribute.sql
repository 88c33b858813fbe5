SELECT create_reference_table('genre');
SELECT create_reference_table('media_type');

SELECT create_distributed_table('artist', 'artist_id');
SELECT create_distributed_table('album', 'artist_id');
SELECT create_distributed_table('track', 'album_id');

SELECT create_distributed_table('employee', 'employee_id');
SELECT create_distributed_table('customer', 'customer_id');
SELECT create_distributed_table('invoice', 'customer_id');
SELECT create_distributed_table('invoice_line', 'invoice_id');

SELECT create_distributed_table('playlist', 'playlist_id');
SELECT create_distributed_table('playlist_track', 'playlist_id');
