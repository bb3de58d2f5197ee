CREATE TABLE reading (id int, day int, account int, kind int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE INDEX ON reading (account);
CREATE INDEX ON reading (kind);
DO $$ BEGIN
  FOR day IN 0..39 LOOP
    EXECUTE format('CREATE TABLE %I PARTITION OF reading FOR VALUES IN (%s)', 'reading_' || day, day);
  END LOOP;
END $$;
INSERT INTO reading SELECT i, i % 40, i % 997, i % 7 FROM generate_series(1, 20000) i;
