-- PostgreSQL 18 puts a relation in group (oid * 49157) mod groups. Keep the tables that land in group 0 of 4.
DO $$ BEGIN
  FOR n IN 1..20 LOOP
    LOOP
      CREATE TABLE candidate (id int);
      EXIT WHEN to_regclass('candidate')::oid::bigint * 49157 % 4 = 0;
      DROP TABLE candidate;
    END LOOP;
    EXECUTE format('ALTER TABLE candidate RENAME TO %I', 'shard' || n);
  END LOOP;
END $$;
