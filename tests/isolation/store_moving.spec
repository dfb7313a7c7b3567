# Writers meet a move that is under way.  An index expression holds the groom between its claims and its commit.

setup {
    CREATE FUNCTION pause(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN
        IF id = 2 AND current_setting('application_name') LIKE '%/groomer' THEN
            PERFORM pg_advisory_xact_lock_shared(1);
        END IF;
        RETURN id;
    END $$;
    CREATE TABLE r (id int PRIMARY KEY, v int) USING aisle;
    CREATE INDEX ON r (pause(id));
    INSERT INTO r SELECT generate_series(1, 2000), 1;
    INSERT INTO r VALUES (0, 1);
    ALTER TABLE r SET (organize_on = 'v, id');
    CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'was %', OLD.v; RETURN NULL; END $$;
}
teardown { DROP TABLE r; DROP FUNCTION pause, tell; }

session gate
step closes { SELECT FROM pg_advisory_lock(1); }
step opens { SELECT FROM pg_advisory_unlock(1); }
step lingers { BEGIN; SELECT FROM pg_current_xact_id(); }
step leaves { COMMIT; }
step cancels { SELECT FROM pg_stat_activity WHERE application_name LIKE '%/groomer' AND pg_cancel_backend(pid); }

session groomer
step grooms { CALL aisle.groom('r'); }
step vacuums { VACUUM r; }

session writer
step begins { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*), sum(v) FROM r; }
step updates { UPDATE r SET v = 5 WHERE id IN (0, 1); }
step will_not_wait { SELECT v FROM r WHERE id = 1 FOR UPDATE NOWAIT; }
step upserts { INSERT INTO r VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET v = r.v + 1; }
step duplicates { INSERT INTO r VALUES (1, 0); }
step deletes_all { DELETE FROM r WHERE id > 0; }
step reads { SELECT count(*), sum(v) FROM r; }
step commits { COMMIT; }
step defers { CREATE CONSTRAINT TRIGGER tell AFTER UPDATE ON r INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tell(); }
step excludes { ALTER TABLE r ADD EXCLUDE (id WITH =); REINDEX TABLE r; }
step begins_plainly { BEGIN; }
step skips { BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO r VALUES (1, 0) ON CONFLICT DO NOTHING; }
step has_read { SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation = 'r'::regclass; }

permutation closes begins grooms reads updates(grooms) opens reads commits reads
permutation closes begins grooms will_not_wait(grooms) opens commits
permutation closes begins grooms upserts(grooms) opens reads commits reads
permutation closes begins grooms deletes_all(grooms) opens reads commits reads
permutation closes begins grooms duplicates opens commits reads
permutation closes begins grooms updates(grooms) cancels(grooms) opens reads commits reads

# A deferred trigger finds the originals, though no snapshot is left that sees them.
permutation defers closes begins_plainly grooms updates(grooms) opens vacuums commits

# While an original answers for its copy, ON CONFLICT still reads the row, and the two do not exclude each other.
permutation lingers grooms skips has_read commits excludes leaves
