-- The writer of the history tests, which each define change() and verify().  Some changes are undone, and some whole
-- transactions.

CREATE SEQUENCE steps;

CREATE PROCEDURE write_for_ever(seed float) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed);
    LOOP
        FOR i IN 0..random() * 2 LOOP
            BEGIN
                PERFORM change();
                IF random() < 0.15 THEN
                    RAISE division_by_zero;
                END IF;
            EXCEPTION WHEN division_by_zero OR deadlock_detected OR serialization_failure THEN
            END;
            PERFORM verify();
        END LOOP;
        PERFORM nextval('steps');
        IF random() < 0.1 THEN
            ROLLBACK;
        ELSE
            COMMIT;
        END IF;
    END LOOP;
END $$;
