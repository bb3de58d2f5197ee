-- This file creates an unusual schema that an ordinary role could build, for the random workload of t/lib/Workload.pm.
-- It is run as the role "app", which is a member of the role "insider".

-- These are a table with two levels of partitions, a chain of inheritance diamonds, and 40 nested views.
CREATE TABLE plain (id int PRIMARY KEY, v int);
INSERT INTO plain SELECT i, i FROM generate_series(1, 20) i;
CREATE TABLE part (k int, j int, id int REFERENCES plain ON DELETE CASCADE) PARTITION BY LIST (k);
CREATE INDEX ON part (id);
CREATE TABLE diamond0 (k int);
CREATE VIEW deep0 AS TABLE plain;
DO $$ BEGIN
  FOR n IN 0..5 LOOP
    EXECUTE format('CREATE TABLE part%1$s PARTITION OF part FOR VALUES IN (%1$s) PARTITION BY HASH (j)', n);
    FOR m IN 0..2 LOOP
      EXECUTE format('CREATE TABLE part%1$s_%2$s PARTITION OF part%1$s FOR VALUES WITH (MODULUS 3, REMAINDER %2$s)',
                     n, m);
    END LOOP;
  END LOOP;
  FOR n IN 1..12 LOOP
    EXECUTE format('CREATE TABLE west%1$s () INHERITS (diamond%2$s); CREATE TABLE east%1$s () INHERITS (diamond%2$s);'
                   'CREATE TABLE diamond%1$s () INHERITS (west%1$s, east%1$s)', n, n - 1);
  END LOOP;
  FOR n IN 1..40 LOOP
    EXECUTE format('CREATE VIEW deep%s AS SELECT id, v + 1 AS v FROM deep%s', n, n - 1);
  END LOOP;
END $$;
INSERT INTO part SELECT i % 6, i, 1 + i % 20 FROM generate_series(1, 60) i;

-- wide() locks every partition. The next three functions call it during planning, or under another role.
CREATE FUNCTION wide() RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql AS
  'BEGIN RETURN (SELECT count(*) FROM part); END';
CREATE FUNCTION while_planning(n int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN wide() / n; END';
CREATE FUNCTION as_owner() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT wide()';
CREATE FUNCTION as_insider() RETURNS bigint SET role = insider LANGUAGE sql AS 'SELECT wide()';

-- attempt() runs a statement, and returns its SQLSTATE if it fails. It limits its own recursion, because any hook
-- changes the depth at which the stack runs out. If it caught that error, its result would differ from a stock
-- server's.
CREATE FUNCTION attempt(sql text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE callers text;
BEGIN
  GET DIAGNOSTICS callers = PG_CONTEXT;
  IF regexp_count(callers, 'function attempt\(') > 5 THEN RETURN 'deep'; END IF;
  EXECUTE sql;
  RETURN 'done';
EXCEPTION WHEN OTHERS THEN RETURN sqlstate;
END $$;
CREATE FUNCTION attempt_while_planning(sql text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN RETURN attempt(sql); END';
CREATE FUNCTION plans_for_ever() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP PERFORM 1; END LOOP; END';
CREATE PROCEDURE in_steps() LANGUAGE plpgsql AS
  'BEGIN PERFORM wide(); COMMIT AND CHAIN; PERFORM FROM diamond0; ROLLBACK; END';

-- Inserting a row into echo inserts n more rows, recursively. With a negative n, the recursion ends only in an error.
CREATE TABLE echo (n int);
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN IF NEW.n <> 0 THEN INSERT INTO echo VALUES (NEW.n - 1); END IF; RETURN NULL; END';
CREATE TRIGGER echo AFTER INSERT ON echo FOR EACH ROW EXECUTE FUNCTION echo();

-- A row in late locks every partition at commit. If n is 0, the commit then fails.
CREATE TABLE late (n int);
CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM wide() / NEW.n; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON late INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late();
CREATE RULE twice AS ON UPDATE TO late DO ALSO DELETE FROM diamond0;

-- Each round uses a subtransaction that gets a transaction id. A backend caches the ids of 64 of them.
CREATE TABLE scratch (n int);
CREATE FUNCTION use_subtransactions(rounds int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 1..rounds LOOP
    BEGIN
      INSERT INTO scratch VALUES (i);
    EXCEPTION WHEN unique_violation THEN NULL;
    END;
  END LOOP;
  RETURN rounds;
END $$;

CREATE DOMAIN checked AS int CHECK (wide() + VALUE >= 0);
GRANT SELECT ON part, plain, deep40 TO insider;
