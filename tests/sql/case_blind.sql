-- Joins and groups on case-blind text agree with heap, also where other scripts' characters equal ASCII.
SELECT t.twin('word', 'w bpchar COLLATE aisle.case_blind, n int');
SELECT t.both($$
    INSERT INTO word
    SELECT prefix || chr(code) || suffix, code
    FROM (SELECT generate_series(1, 1023) UNION ALL SELECT generate_series(8192, 8600) UNION ALL SELECT generate_series(9312, 9470)
          UNION ALL SELECT generate_series(13169, 13279) UNION ALL SELECT generate_series(65281, 65374)) AS codes (code),
         (VALUES ('', ''), ('L', ' '), ('l', 's')) AS ends (prefix, suffix)
    UNION ALL
    SELECT * FROM (VALUES ('', 1), (NULL, 2), ('SS', 3), ('(20)', 4), ('KHZ', 5), ('viii', 6), ('...', 7), ('AE', 8)) AS spelt$$);

SELECT t.assert(t.same('SELECT min(n), count(*), sum(n) FROM word GROUP BY w') BETWEEN 2000 AND 4000);
SELECT t.assert(t.same('SELECT a.n, count(*), sum(b.n) FROM word a JOIN word b USING (w) GROUP BY 1') > 1700);
SELECT t.assert(t.same($$SELECT md5(b.w), count(*) FILTER (WHERE a.w < b.w), count(*) FILTER (WHERE a.w = b.w)
                        FROM word a, word b WHERE b.n IN (32, 48, 65, 95, 108, 183, 769) GROUP BY 1$$) > 15);
SELECT t.equal(t.same('SELECT count(DISTINCT w) FROM word'), 1);
SELECT t.equal(t.same($$SELECT b.n FROM word a JOIN word b USING (w) WHERE a.n = 5 AND a.w = 'khz'$$), 2);

-- A collation that has rules of its own takes the general path.
CREATE COLLATION public.danish (provider = icu, locale = 'da-u-ks-level2', deterministic = false);
SELECT t.assert(t.same($$SELECT a.n, count(*), sum(b.n) FROM word a JOIN word b ON a.w = b.w COLLATE public.danish GROUP BY 1$$) > 1700);
