// Defines the tables of a recording, which is the SQLite file of pg_fastps --record.
#pragma once

#include <array>

namespace fastpaths {

// Element N upgrades a recording from format N to format N + 1, where format 0 is an empty file.
// docs/recordings.md explains the tables. A released format never changes, and its tables keep their columns
// in later formats. test/recordings has a file of each format.
inline constexpr std::array kSchemaSteps{
    R"(
CREATE TABLE server (system_identifier INTEGER NOT NULL, data_directory TEXT, cluster_name TEXT, port INTEGER);
CREATE TABLE timeline (at INTEGER PRIMARY KEY, seconds INTEGER NOT NULL, running_ms INTEGER, waiting_ms INTEGER,
  idle_in_transaction_ms INTEGER, idle_ms INTEGER, transactions INTEGER, requests INTEGER, overflows INTEGER,
  connects INTEGER, exits INTEGER, starts INTEGER);
CREATE TABLE queries (userid INTEGER, datid INTEGER, query_key INTEGER, query TEXT NOT NULL, UNIQUE (userid, datid, query_key));
CREATE TABLE kinds (id INTEGER PRIMARY KEY, userid INTEGER, datid INTEGER, query_key INTEGER, query_id INTEGER, datname TEXT,
  usename TEXT, application_name TEXT, backend_type TEXT, wait_event_type TEXT, wait_event TEXT, last_at INTEGER);
CREATE INDEX kinds_by_query ON kinds (query_key, userid, datid, application_name);
CREATE TABLE samples (at INTEGER, kind INTEGER, backend_ms INTEGER NOT NULL, PRIMARY KEY (at, kind)) WITHOUT ROWID;
CREATE TABLE minutes (at INTEGER, kind INTEGER, backend_ms INTEGER NOT NULL, PRIMARY KEY (at, kind)) WITHOUT ROWID;
CREATE TABLE episodes (began_us INTEGER, pid INTEGER, ended_us INTEGER, scale INTEGER NOT NULL, blocks INTEGER, datname TEXT,
  usename TEXT, application_name TEXT, backend_type TEXT, activity TEXT, query_id INTEGER, query TEXT, wait_event_type TEXT,
  wait_event TEXT, waits_for TEXT, held_up_by TEXT, UNIQUE (began_us, pid));
CREATE INDEX episodes_by_scale ON episodes (scale, began_us);
CREATE INDEX episodes_in_the_way ON episodes (scale, began_us) WHERE blocks > 0;
CREATE TABLE thinned (since_us INTEGER, until_us INTEGER);
)",
    R"(
CREATE TABLE settings (keep_seconds INTEGER, max_bytes INTEGER, keeps_constants INTEGER NOT NULL,
  lacks_query_text INTEGER NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, began_us INTEGER UNIQUE, since INTEGER NOT NULL, until INTEGER NOT NULL);
CREATE TABLE repeats (at INTEGER PRIMARY KEY, seconds INTEGER NOT NULL);
CREATE TABLE episode_hashes (began_us INTEGER, pid INTEGER, text_hash INTEGER NOT NULL, PRIMARY KEY (began_us, pid))
  WITHOUT ROWID;
INSERT INTO settings VALUES (NULL, NULL, 0, 0);
INSERT INTO runs SELECT NULL, NULL, (SELECT min(at) FROM timeline), at + seconds FROM timeline ORDER BY at DESC LIMIT 1;
)",
    R"(
CREATE TABLE blame_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datid INTEGER, root_kind INTEGER, flags INTEGER, datname TEXT, usename TEXT, application_name TEXT,
  backend_type TEXT, state TEXT, wait_kind INTEGER, lock_type INTEGER, lock_mode INTEGER, object_datid INTEGER,
  encoding INTEGER, charset TEXT, object TEXT, waits_for TEXT, waiter_userid INTEGER, waiter_datid INTEGER,
  waiter_application_name TEXT, waiter_query_key INTEGER, waiter_has_query_id INTEGER, pid INTEGER,
  prepared_xid INTEGER, waiter_pid INTEGER, query_key INTEGER, has_query_id INTEGER, earlier_1 INTEGER,
  earlier_2 INTEGER, earlier_3 INTEGER, earlier_4 INTEGER, earlier_5 INTEGER, earlier_6 INTEGER, is_complete INTEGER);
CREATE TABLE blame_samples (at INTEGER, group_id INTEGER, seconds INTEGER, waited_ms INTEGER, seen_at INTEGER,
  transaction_start INTEGER, activity_start INTEGER, transaction_ms INTEGER, activity_ms INTEGER,
  longest_wait_ms INTEGER, most_waiters INTEGER, example_row INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE blame_minutes (at INTEGER, group_id INTEGER, waited_ms INTEGER, seen_at INTEGER,
  transaction_start INTEGER, activity_start INTEGER, transaction_ms INTEGER, activity_ms INTEGER,
  longest_wait_ms INTEGER, most_waiters INTEGER, example_row INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE error_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datid INTEGER, kind INTEGER, sqlstate TEXT, message TEXT, datname TEXT, usename TEXT, application_name TEXT,
  query_key INTEGER, has_query_id INTEGER, is_complete INTEGER);
CREATE TABLE error_samples (at INTEGER, group_id INTEGER, seconds INTEGER, errors INTEGER, seen_at INTEGER, PRIMARY
  KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE error_minutes (at INTEGER, group_id INTEGER, errors INTEGER, seen_at INTEGER, PRIMARY KEY (at, group_id))
  WITHOUT ROWID;
CREATE TABLE client_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datname TEXT, usename TEXT, application_name TEXT, has_application_name INTEGER, client_host TEXT);
CREATE TABLE client_samples (at INTEGER, group_id INTEGER, seconds INTEGER, active_ms INTEGER, idle_ms INTEGER,
  idle_in_transaction_ms INTEGER, ended_sessions INTEGER, transactions INTEGER, uncounted_sessions INTEGER,
  connect_and_exit_us INTEGER, most_connections INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE client_minutes (at INTEGER, group_id INTEGER, active_ms INTEGER, idle_ms INTEGER,
  idle_in_transaction_ms INTEGER, ended_sessions INTEGER, transactions INTEGER, uncounted_sessions INTEGER,
  connect_and_exit_us INTEGER, most_connections INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE diagnosis_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datid INTEGER, statement_userid INTEGER, query_key INTEGER, has_query_id INTEGER, cause INTEGER, lock_user INTEGER,
  root INTEGER, root_name TEXT, view_oid INTEGER, is_foreign_key_check INTEGER, written_table INTEGER,
  function_name TEXT, conditions BLOB, are_conditions_complete INTEGER, locks_when_full INTEGER, lock_holders TEXT,
  size_index INTEGER, slots_follow_setting INTEGER, max_locks INTEGER, max_lock_holders INTEGER,
  fast_path_arrays INTEGER, table_bytes_per_lock INTEGER, is_complete INTEGER);
CREATE TABLE diagnosis_samples (at INTEGER, group_id INTEGER, seconds INTEGER, overflows INTEGER, calls INTEGER,
  calls_as_main_cause INTEGER, later_overflows INTEGER, peak_locks INTEGER, tables_in_plan INTEGER,
  indexes_locked INTEGER, locks_of_cached_plan INTEGER, locked_child_counts INTEGER, example_relation INTEGER,
  was_replanned INTEGER, had_workers INTEGER, seen_at INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE diagnosis_minutes (at INTEGER, group_id INTEGER, overflows INTEGER, calls INTEGER,
  calls_as_main_cause INTEGER, later_overflows INTEGER, peak_locks INTEGER, tables_in_plan INTEGER,
  indexes_locked INTEGER, locks_of_cached_plan INTEGER, locked_child_counts INTEGER, example_relation INTEGER,
  was_replanned INTEGER, had_workers INTEGER, seen_at INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE counter_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, counter INTEGER,
  counter_index INTEGER, standbys TEXT, setting TEXT);
CREATE TABLE counter_samples (at INTEGER, group_id INTEGER, seconds INTEGER, total INTEGER, maximum INTEGER, PRIMARY
  KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE counter_minutes (at INTEGER, group_id INTEGER, total INTEGER, maximum INTEGER, PRIMARY KEY (at,
  group_id)) WITHOUT ROWID;
CREATE TABLE holder_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datid INTEGER, kind INTEGER, flags INTEGER, name TEXT, datname TEXT, usename TEXT, application_name TEXT,
  backend_type TEXT, pid INTEGER, overflow_query_key INTEGER, overflow_has_query_id INTEGER, query_key INTEGER,
  has_query_id INTEGER);
CREATE TABLE holder_samples (at INTEGER, group_id INTEGER, seconds INTEGER, held_seconds INTEGER, seen_at INTEGER,
  since INTEGER, xmin_age INTEGER, catalog_xmin_age INTEGER, retained_wal_bytes INTEGER, xmin_held_ms INTEGER,
  idle_ms INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE holder_minutes (at INTEGER, group_id INTEGER, held_seconds INTEGER, seen_at INTEGER, since INTEGER,
  xmin_age INTEGER, catalog_xmin_age INTEGER, retained_wal_bytes INTEGER, xmin_held_ms INTEGER, idle_ms INTEGER,
  PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE memory_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datid INTEGER, datname TEXT, usename TEXT, application_name TEXT, backend_type TEXT, pid INTEGER, is_idle INTEGER,
  query_key INTEGER, has_query_id INTEGER);
CREATE TABLE memory_samples (at INTEGER, group_id INTEGER, seconds INTEGER, grown_bytes INTEGER,
  private_bytes INTEGER, seen_at INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE memory_minutes (at INTEGER, group_id INTEGER, grown_bytes INTEGER, private_bytes INTEGER,
  seen_at INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE limit_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER,
  datid INTEGER, kind INTEGER, datname TEXT, usename TEXT, application_name TEXT, query_key INTEGER,
  has_query_id INTEGER);
CREATE TABLE limit_samples (at INTEGER, group_id INTEGER, seconds INTEGER, calls INTEGER, temp_bytes INTEGER,
  max_temp_bytes INTEGER, seen_at INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE limit_minutes (at INTEGER, group_id INTEGER, calls INTEGER, temp_bytes INTEGER, max_temp_bytes INTEGER,
  seen_at INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE plan_groups (id INTEGER PRIMARY KEY, hash INTEGER UNIQUE, last_at INTEGER, userid INTEGER, datid INTEGER,
  query_id INTEGER, plan_id INTEGER, flags INTEGER, changed_at INTEGER, previous_plan_id INTEGER,
  previous_mean_us INTEGER, previous_samples INTEGER, previous_flags INTEGER);
CREATE TABLE plan_samples (at INTEGER, group_id INTEGER, seconds INTEGER, samples INTEGER, total_us INTEGER,
  slow_calls INTEGER, slow_running_calls INTEGER, last_seen INTEGER, first_seen_inverted INTEGER,
  longest_running_us INTEGER, PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE plan_minutes (at INTEGER, group_id INTEGER, samples INTEGER, total_us INTEGER, slow_calls INTEGER,
  slow_running_calls INTEGER, last_seen INTEGER, first_seen_inverted INTEGER, longest_running_us INTEGER,
  PRIMARY KEY (at, group_id)) WITHOUT ROWID;
CREATE TABLE events (at_us INTEGER, kind INTEGER, pid INTEGER, userid INTEGER, datid INTEGER, query_id INTEGER,
  query_key INTEGER, encoding INTEGER, charset TEXT, datname TEXT, usename TEXT, application_name TEXT, detail TEXT,
  PRIMARY KEY (at_us, kind, pid)) WITHOUT ROWID;
CREATE TABLE queues (taken_us INTEGER PRIMARY KEY, since_us INTEGER, confirmed_us INTEGER, until_us INTEGER,
  blocked INTEGER, omitted INTEGER);
CREATE INDEX queues_by_start ON queues (since_us);
CREATE TABLE queue_processes (taken_us INTEGER, position INTEGER, pid INTEGER, userid INTEGER, datid INTEGER,
  query_key INTEGER, has_query_id INTEGER, datname TEXT, usename TEXT, application_name TEXT, backend_type TEXT,
  activity TEXT, activity_ms INTEGER, transaction_ms INTEGER, wait_ms INTEGER, wait_kind INTEGER,
  wait_event_type TEXT, wait_event TEXT, charset TEXT, waits_for TEXT, held_up_by TEXT, candidates TEXT,
  blocks INTEGER, earlier_1 INTEGER, earlier_2 INTEGER, earlier_3 INTEGER, earlier_4 INTEGER, earlier_5 INTEGER,
  earlier_6 INTEGER, PRIMARY KEY (taken_us, position)) WITHOUT ROWID;
CREATE TABLE query_uses (query_key INTEGER, userid INTEGER, datid INTEGER, last_at INTEGER, PRIMARY KEY (query_key,
  userid, datid)) WITHOUT ROWID;
)"};

}  // namespace fastpaths
