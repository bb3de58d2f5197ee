CREATE TABLE event (id int, day int, account int, kind int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE INDEX ON event (account);
CREATE INDEX ON event (kind);
DO $$ BEGIN
  FOR day IN 0..39 LOOP
    EXECUTE format('CREATE TABLE %I PARTITION OF event FOR VALUES IN (%s)', 'event_' || day, day);
  END LOOP;
END $$;
INSERT INTO event SELECT i, i % 40, i % 997, i % 7 FROM generate_series(1, 20000) i;
