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
}
teardown { DROP TABLE r; DROP FUNCTION pause; }

session gate
step closes { SELECT FROM pg_advisory_lock(1); }
step opens { SELECT FROM pg_advisory_unlock(1); }
step cancels { SELECT FROM pg_stat_activity WHERE application_name LIKE '%/groomer' AND pg_cancel_backend(pid); }

session groomer
step grooms { CALL aisle.groom('r'); }

session writer
step begins { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*), sum(v) FROM r; }
step updates { UPDATE r SET v = 5 WHERE id IN (0, 1); }
step will_not_wait { SELECT v FROM r WHERE id = 1 FOR UPDATE NOWAIT; }
step upserts { INSERT INTO r VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET v = r.v + 1; }
step duplicates { INSERT INTO r VALUES (1, 0); }
step deletes_all { DELETE FROM r WHERE id > 0; }
step reads { SELECT count(*), sum(v) FROM r; }
step commits { COMMIT; }

permutation closes begins grooms reads updates(grooms) opens reads commits reads
permutation closes begins grooms will_not_wait(grooms) opens commits
permutation closes begins grooms upserts(grooms) opens reads commits reads
permutation closes begins grooms deletes_all(grooms) opens reads commits reads
permutation closes begins grooms duplicates opens commits reads
permutation closes begins grooms updates(grooms) cancels(grooms) opens reads commits reads
