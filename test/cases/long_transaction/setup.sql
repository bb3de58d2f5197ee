DO $$ BEGIN
  FOR n IN 1..10 LOOP
    EXECUTE format('CREATE TABLE %I (id int PRIMARY KEY, name text UNIQUE, hits int)', 'model' || n);
    EXECUTE format('INSERT INTO %I SELECT i, i, 0 FROM generate_series(1, 1000) i', 'model' || n);
  END LOOP;
END $$;
