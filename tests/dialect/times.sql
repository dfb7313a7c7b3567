-- Dates and times in strings, and the tables that depend on time.
SET DateStyle = 'ISO, YMD';
SET aisle.dialect = teradata;

-- A column's FORMAT steers how strings are stored, compared and made; a string column takes them as they are.
CREATE MULTISET TABLE stay (
    n INTEGER, uk DATE FORMAT 'DD/MM/YYYY', us FORMAT 'MM-DD-YYYY' DATE, short DATE FORMAT 'YY/MM/DD', plain DATE,
    seen TIMESTAMP(0) FORMAT 'DD.MM.YYYYBHH:MI:SS', note VARCHAR(20));
INS stay (1, '03/04/2024', '03-04-2024', '2024-03-04', '2024-03-04', '03.04.2024 22:05:00', '03/04/2024');
INSERT stay (note, uk, n) VALUES ('1.2.10', '25/12/2024', 2), ('x', '01/02/2024', 3);
UPDATE stay SET us = '12-25-2024' WHERE uk = '25/12/2024';
MERGE stay USING (SEL 4 AS k) AS new ON n = k WHEN NOT MATCHED THEN INSERT (n, uk) VALUES (k, '05/06/2024');
INSERT stay (uk, note, n) SEL '07/01/2024' AS day, '07/01/2024', n + 4 FROM stay WHERE n = 1;
SEL n, uk, us, seen, note FROM stay ORDER BY n;
--> 1|2024-04-03|2024-03-04|2024-04-03 22:05:00|03/04/2024
--> 2|2024-12-25|2024-12-25||1.2.10
--> 3|2024-02-01|||x
--> 4|2024-06-05|||
--> 5|2024-01-07|||07/01/2024
REPLACE VIEW stays AS SEL n, uk AS arrival, note FROM stay;
SET aisle.engine = required;
SEL sum(n) FROM stays WHERE arrival BETWEEN '01/03/2024' AND '01/05/2024' OR arrival IN ('25/12/2024', '26/12/2024') OR '01/06/2024' < arrival;
--> 7
SEL n FROM stays WHERE note IN ('1.2.10', 'y') AND note <> '03/04/2024';
--> 2
RESET aisle.engine;
SEL CAST(uk AS CHAR(10)), short (CHAR(8)), CAST(plain AS VARCHAR(10)), CAST(seen AS VARCHAR(19)), CAST(n AS VARCHAR(3)) FROM stay WHERE n = 1;
--> 03/04/2024|24/03/04|2024-03-04|03.04.2024 22:05:00|1
SEL CAST(uk AS CHAR(10)), count(*) FROM stay WHERE n = 1 GROUP BY uk;
--> 03/04/2024|1

-- A join index means by its text what a query does.
CREATE JOIN INDEX early AS SELECT count(*) AS stays FROM stay WHERE uk < '02/03/2024' AND trim(note) = 'X ' AND note LIKE 'X%';
SEL stays FROM early;
--> 1
SEL count(*) FROM stay WHERE uk < '02/03/2024' AND trim(note) = 'X ' AND note LIKE 'X%';
--> 1
INSERT stay (plain) VALUES ('03/04/2024');
--> ERROR:  cannot read "03/04/2024" as a date
INSERT stay (short) VALUES ('10/03/04');
--> ERROR:  cannot read "10/03/04" as a date
SEL CAST('03/04/2024' AS DATE);
--> ERROR:  *this date needs a FORMAT*

-- A temporal table shows its current rows, and keeps what they were.
CREATE MULTISET TABLE policy (id INTEGER, fee INTEGER, valid PERIOD(DATE) NOT NULL AS VALIDTIME,
    known PERIOD(TIMESTAMP(6) WITH TIME ZONE) NOT NULL AS TRANSACTIONTIME) PRIMARY INDEX (id);
--> NOTICE:  policy is a view of the current rows*
INSERT policy (id, fee, valid) VALUES (1, 10, PERIOD(DATE - 9, DATE + 9)), (2, 20, PERIOD(DATE - 9, DATE - 1)), (3, 30, PERIOD(DATE - 5, DATE + 5));
INSERT policy (id, fee) VALUES (4, 40);
UPDATE policy SET fee = fee + 1 WHERE id < 3;
DELETE policy WHERE id > 2;
SEL id, fee, BEGIN(valid) - DATE, END(valid) - DATE FROM policy;
--> 1|11|0|9
SEL id, fee, BEGIN(valid) - DATE, CASE WHEN id < 4 THEN END(valid) - DATE END, END(known) > now() FROM policy_history ORDER BY 1, 5, 3;
--> 1|10|-9|9|f
--> 1|10|-9|0|t
--> 1|11|0|9|t
--> 2|20|-9|-1|t
--> 3|30|-5|5|f
--> 3|30|-5|0|t
--> 4|40|0||f
SEQUENCED VALIDTIME SELECT * FROM policy;
--> ERROR:  *SEQUENCED VALIDTIME is not supported*
DROP TABLE policy;
SEL to_regclass('policy_history');
-->

-- Db2's forms do not depend on DateStyle.
SET aisle.dialect = db2;
CREATE TABLE event (day DATE DEFAULT '05.05.2024', at TIME, seen TIMESTAMP(12), note VARCHAR(30))
    PARTITION BY RANGE (day) (STARTING '1/2/2024' ENDING '31.12.2024');
--> NOTICE:  TIMESTAMP(12) holds six digits*
INSERT INTO event VALUES ('03.04.2024', '22.05.00', '2024-04-03-22.05.00.123456000000', '2024-04-03-22.05.00'),
    (DEFAULT, NULL, '2024-03-04 01:02:03', NULL);
INSERT INTO event SELECT '03/04/2024' AS day, NULL, '2024-03-04-01.02.03', '03.04.2024' FROM sysibm.sysdummy1;
INSERT INTO event (day, seen) VALUES ('2024-05-05', '2024-04-03-22.05.00.123456000001');
--> ERROR:  cannot read * as a timestamp
SELECT *, DATE('01.02.2024'), CAST('01/02/2024' AS DATE) FROM event WHERE seen > '2024-01-01-00.00.00' AND day <> '05.05.2024' ORDER BY 1;
--> 2024-03-04||2024-03-04 01:02:03|03.04.2024|2024-02-01|2024-01-02
--> 2024-04-03|22:05:00|2024-04-03 22:05:00.123456|2024-04-03-22.05.00|2024-02-01|2024-01-02
SELECT DATE('2025-05-20') - e.day, day - DATE('2024-04-04'), day - n DAYS, day - n + 1 MONTH, 9 - n * 2 - n
FROM event e, (VALUES (2)) AS v (n) WHERE at IS NOT NULL;
--> 10117|-1|2024-04-01|2024-05-01|3
