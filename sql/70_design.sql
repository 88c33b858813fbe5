-- The design check and the distribution plan.

CREATE FUNCTION colocate.design_check(root regclass DEFAULT NULL)
  RETURNS TABLE (severity text, code text, table_name regclass, message text, fix text, sql text)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_design_check';

CREATE FUNCTION colocate.plan_distribution(root regclass DEFAULT NULL)
  RETURNS TABLE (step int, sql text, why text)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_plan_distribution';
