DO $$ BEGIN
  FOR n IN 1..20 LOOP
    EXECUTE format('CREATE TABLE %I (id int PRIMARY KEY, balance int)', 'branch' || n);
    EXECUTE format('INSERT INTO %I SELECT i, i FROM generate_series(1, 1000) i', 'branch' || n);
  END LOOP;
END $$;
