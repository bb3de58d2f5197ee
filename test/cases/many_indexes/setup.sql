CREATE TABLE project (id int PRIMARY KEY);
DO $$ BEGIN
  FOR n IN 1..20 LOOP
    EXECUTE format('ALTER TABLE project ADD %1$I int; CREATE INDEX ON project (%1$I)', 'c' || n);
  END LOOP;
END $$;
INSERT INTO project SELECT generate_series(1, 5000);
