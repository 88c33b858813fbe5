-- Shuts this server down cleanly. If it is started again, it is a standby and takes no writes.
CREATE FUNCTION colocate.step_down() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_step_down';
REVOKE ALL ON FUNCTION colocate.step_down() FROM PUBLIC;
