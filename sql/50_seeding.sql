
-- What adding and removing a node need to know. Only superusers read these views.

CREATE VIEW colocate.user_schemas AS
SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|colocate$)';

CREATE VIEW colocate.column_layouts AS
SELECT c.oid::regclass AS relation, a.columns,
       a.has_dropped OR (NOT c.relispartition AND c.oid IN (SELECT inhrelid FROM pg_inherits)) AS irregular,
       EXISTS (SELECT FROM pg_depend WHERE objid IN (c.oid, c.reltype) AND deptype = 'e') AS from_extension
FROM pg_class c, LATERAL (
  SELECT string_agg(CASE WHEN attisdropped THEN '-' ELSE quote_ident(attname) END, ', ' ORDER BY attnum),
         bool_or(attisdropped)
  FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS a (columns, has_dropped)
WHERE c.relkind IN ('r', 'p', 'f', 'c') AND c.relnamespace IN (SELECT oid FROM colocate.user_schemas);

-- A stored setting as SET takes it. The items of a list of names are quoted one by one.
CREATE FUNCTION colocate.setting_sql(name text, value text) RETURNS text LANGUAGE sql STABLE
RETURN CASE
  WHEN name IN ('search_path', 'temp_tablespaces') OR name LIKE '%\_preload\_libraries' THEN coalesce((
    SELECT string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), lower(item[2]))), ', ')
    FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') AS item), $$''$$)
  ELSE quote_literal(value) END;

-- The roles and their rights on this database, as SQL. A node runs the statements that the home node's view has
-- and its own lacks. The superusers that nodes log in as keep each server's own password.
CREATE VIEW colocate.role_statements (step, statement) AS
WITH roles AS (SELECT * FROM pg_authid WHERE rolname !~ '^pg_'),
     here AS (SELECT * FROM pg_database WHERE datname = current_database())
SELECT ARRAY[1::bigint], format('CREATE ROLE %I', rolname) FROM roles
UNION ALL
SELECT ARRAY[2], format('ALTER ROLE %I %s CONNECTION LIMIT %s VALID UNTIL %L', rolname,
  (SELECT string_agg(CASE WHEN has THEN '' ELSE 'NO' END || name, ' ')
   FROM (VALUES ('SUPERUSER', rolsuper), ('INHERIT', rolinherit), ('CREATEROLE', rolcreaterole),
                ('CREATEDB', rolcreatedb), ('LOGIN', rolcanlogin), ('REPLICATION', rolreplication),
                ('BYPASSRLS', rolbypassrls)) AS attribute (name, has)),
  rolconnlimit, coalesce(rolvaliduntil, 'infinity'))
FROM roles
UNION ALL
SELECT ARRAY[3], format('ALTER ROLE %I PASSWORD %L', rolname, rolpassword)
FROM roles WHERE oid NOT IN (10, (SELECT extowner FROM pg_extension WHERE extname = 'colocate'))
UNION ALL
SELECT ARRAY[4, (details ->> 'oid')::bigint], format('GRANT %s TO %s %s', roleid::regrole, member::regrole,
  CASE WHEN details ? 'set_option' THEN
         format('WITH ADMIN %s, INHERIT %s, SET %s', admin_option::text, details ->> 'inherit_option', details ->> 'set_option')
         || CASE WHEN grantor = 10 THEN '' ELSE format(' GRANTED BY %s', grantor::regrole) END
       WHEN admin_option THEN 'WITH ADMIN OPTION' END)
FROM pg_auth_members m, to_jsonb(m) AS details
UNION ALL
SELECT ARRAY[5], format('ALTER ROLE %s %s SET %I TO %s',
  CASE setrole WHEN 0 THEN 'ALL' ELSE setrole::regrole::text END,
  CASE WHEN setdatabase <> 0 THEN format('IN DATABASE %I', current_database()) END,
  name, colocate.setting_sql(name, substr(setting, length(name) + 2)))
FROM pg_db_role_setting, unnest(setconfig) AS setting, split_part(setting, '=', 1) AS name
WHERE setdatabase IN (0, (SELECT oid FROM here))
UNION ALL
SELECT ARRAY[6], format('ALTER DATABASE %I OWNER TO %s', datname, datdba::regrole) FROM here
UNION ALL
SELECT ARRAY[7], format('REVOKE %s ON DATABASE %I FROM PUBLIC', privilege, datname)
FROM here, unnest('{CONNECT,TEMPORARY}'::text[]) AS privilege
WHERE NOT has_database_privilege('public', oid, privilege)
UNION ALL
SELECT ARRAY[8], format('GRANT %s ON %s TO %s %s', privilege_type, object,
  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
FROM (SELECT format('DATABASE %I', datname), datacl FROM here
      UNION ALL SELECT format('PARAMETER %I', parname), paracl FROM pg_parameter_acl) AS granted (object, acl),
     aclexplode(acl);

-- Empties the database of a node that leaves.
CREATE VIEW colocate.drop_statements (step, statement) AS
SELECT 1, format('DROP EXTENSION IF EXISTS %I CASCADE', extname)
FROM pg_extension WHERE extname NOT IN ('colocate', 'plpgsql')
UNION ALL
SELECT 2, format('DROP SCHEMA IF EXISTS %I CASCADE', nspname) FROM colocate.user_schemas
UNION ALL
SELECT 3, format('DROP FOREIGN DATA WRAPPER IF EXISTS %I CASCADE', fdwname) FROM pg_foreign_data_wrapper
UNION ALL
SELECT 4, format('DROP CAST IF EXISTS (%s AS %s)', castsource::regtype, casttarget::regtype)
FROM pg_cast WHERE oid >= 16384 AND castmethod <> 'f'
UNION ALL
SELECT 5, 'CREATE SCHEMA public AUTHORIZATION pg_database_owner; GRANT USAGE ON SCHEMA public TO PUBLIC;
           COMMENT ON SCHEMA public IS ''standard public schema''';
