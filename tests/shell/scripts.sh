# shellcheck shell=bash
# aisle run and aisle translate: each client's commands, placeholders, and what a failure does.
# shellcheck disable=SC2016 # the dollar signs are the scripts' placeholders
source tests/lib/shell.sh
cd "$scratch"
start_warehouse --set shared_buffers=16MB
sql 'CREATE TABLE trail (step text, at serial) USING heap'

# runs STATUS TRAIL [OPTION...] <SCRIPT: the script leaves these steps in the trail.  Sets $output.
runs() {
    local status=0
    cat >script
    output=$(aisle run "${@:3}" script 2>&1) || status=$?
    local trail
    trail=$(sql "WITH gone AS (DELETE FROM trail RETURNING *) SELECT string_agg(step, ' ' ORDER BY at) FROM gone")
    [[ $status == "$1" && $trail == "$2" ]] || fail "got $status and \"$trail\", want $1 and \"$2\", after: $output"
}

printf '.LOGON dw/ann,hunter2\r\nDATABASE public;\r\n' >logon.bteq
runs 42 'one two counted else' --dialect teradata <<'SCRIPT'
.SET WIDTH 200
.RUN FILE = logon.bteq;
* it's a comment
DROP TABLE absent;
.IF ERRORCODE = 3807 THEN .GOTO Fresh
INS trail (step) VALUES ('skipped');
.LABEL fresh
INS trail (step) VALUES ('one') /* ; */; INS trail (step) VALUES ('two');
SEL * FROM trail;
.IF ACTIVITYCOUNT = 2 THEN INS trail (step) VALUES ('counted');
.IF ERRORCODE <> 0 THEN .QUIT 8
.IF ACTIVITYCOUNT > 1 THEN
    INS trail (step) VALUES ('then');
.ELSE
    INS trail (step) VALUES ('else');
.ENDIF
INS trail (step) VALUES ('undone')
;SEL 1 / 0
;INS trail (step) VALUES ('never');
.REMARK 'checking'
.IF ERRORCODE = 2618 THEN .QUIT 42;
.QUIT 0
SCRIPT
matches "$output" 'script:18:2: ERROR: division by zero.*checking'
[[ $output != *hunter2* ]]

# A failure stops the script, unless it is waived, or told to go on.
runs 1 'a' <<<"INSERT INTO trail VALUES ('a'); SELECT é,
  nothing FROM trail; INSERT INTO trail VALUES ('b');"
matches "$output" 'script:1:40: ERROR: column "é"'
runs 1 'b' --keep-going <<<$'SELECT 1 / 0; INSERT INTO trail VALUES (\'b\');\n.QUIT 0'
runs 0 'b' <<<$'.SET ERRORLEVEL (3803, 2618) SEVERITY 0\nSELECT 1 / 0; INSERT INTO trail VALUES (\'b\')'
runs 0 'b' --dialect netezza <<<"DROP TABLE absent; INSERT INTO trail VALUES ('b')"
runs 1 '' <<<$'.GOTO nowhere\nINSERT INTO trail VALUES (\'a\');'
runs 1 '' --keep-going <<<$'.IF WEATHER = 1 THEN INSERT INTO trail VALUES (\'a\');'
echo 'SELECT 1 / 0' >failing
runs 7 '' <<<$'.RUN FILE=failing\n.IF ERRORCODE <> 0 THEN .QUIT 7'
runs 255 '' <<<'.QUIT 256'
runs 1 '' <<<'.RUN FILE=script'
matches "$output" 'more than 16 deep'
runs 1 '' <<<"BEGIN; INSERT INTO trail VALUES ('a');"
runs 1 '' --keep-going <<<"BEGIN; INSERT INTO trail VALUES ('a'); CREATE MACRO m AS (SEL 1); COMMIT;"

# Shell escapes are refused, passwords stay unseen, and a routine's body is not run.
cat >unsafe <<'SCRIPT'
.OS touch ran
!touch ran
\! touch ran
\set x `touch ran`
CONNECT TO dw USER ann USING hunter2;
LOGON dw/ann,hunter2'
SELECT 1
.LOGON dw/ann,hunter2
CREATE MACRO m AS (SEL 1; INSERT INTO trail VALUES ('macro'););
REPLACE PROCEDURE p () BEGIN IF 1 = 1 THEN SET x = CASE WHEN 1 = 1 THEN 2 END; END IF; INSERT INTO trail VALUES ('body'); END;
INSERT INTO trail VALUES ('last');
SCRIPT
runs 1 last --keep-going <unsafe
output+=$(aisle translate unsafe 2>&1 || true)$(aisle translate --report unsafe 2>&1 || true)
matches "$output" 'script:1:1: .OS is refused: shell commands are never run'
[[ ! -e ran && $output != *hunter2* ]]

runs 1 'a;b c@ kept' --dialect db2 --terminator @ <<'SCRIPT'
CONNECT TO dw@
INSERT INTO trail VALUES ('a;b')@
--#SET TERMINATOR ;
INSERT INTO trail VALUES ('c@');
UPDATE COMMAND OPTIONS USING c OFF;
UPDATE COMMAND OPTIONS USING s OFF;
INSERT INTO trail VALUES ('kept');
INSERT INTO trail VALUES (1 / 0);
CONNECT RESET;
CONNECT TO other;
INSERT INTO trail VALUES ('elsewhere');
SCRIPT
matches "$output" 'script:10:1: CONNECT is refused: it names a second database'
runs 0 'a b' --dialect db2 <<<$'CONNECT TO dw@\nINSERT INTO trail VALUES (\'a\')@\nINSERT INTO trail VALUES (\'b\')@'
runs 1 '' --dialect db2 <<<$'CONNECT TO dw\nINSERT INTO trail VALUES (\'a\')\nINSERT INTO trail VALUES (\'b\')'
matches "$output" 'script:1:1: the terminator is missing'
runs 1 'outer' --dialect teradata <<<"BT; BT; INS trail ('outer', 1); ET; ET; BT; BT; INS trail ('inner', 2); ET; SEL 1 / 0; ET;"
runs 0 'a b' --terminator newline <<<$'INSERT INTO trail VALUES (\'a\')\nINSERT INTO trail VALUES (\'b\') -- done'
runs 1 'committed' --dialect teradata <<'SCRIPT'
.SET SESSION TRANSACTION ANSI
INS trail (step) VALUES ('committed');
COMMIT;
INS trail (step) VALUES ('left open');
SCRIPT
matches "$output" 'left a transaction open'

runs 0 "it's @t it's copied; 5" --set db=public --set t=trail --set "v=it's" --set P.S=public <<'SCRIPT'
INSERT INTO ${db}.{{ t }} VALUES ('${v}');
INSERT INTO @db."{t}" VALUES ('@t');
INSERT INTO #P.S.#t# VALUES (:'v');
COPY $db.trail (step) FROM STDIN;
copied;
\.
\set text 5
CREATE FUNCTION five() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN :text END; END;
INSERT INTO trail VALUES (five()::text);
SCRIPT
for value in "1; INSERT INTO trail VALUES ('injected')" '1 OR true' '2030-01-31' "'open" '1 --' '1) + (2'; do
    runs 1 '' --set "n=$value" <<<'SELECT (${n}); SELECT 2'
    matches "$output" 'the value of \$\{n\} is no name, number'
done
runs 0 '6 in 3' --set n=-1 --set "list=1, -2, '3'" --set-sql 'sum=1 + 2' <<<"
    INSERT INTO trail VALUES (5-:n); INSERT INTO trail SELECT 'in' WHERE 3 IN (:list); INSERT INTO trail VALUES (:sum)"
runs 1 '' --set a_long_name=1 <<<'SELECT ${a_long_name}, nothing'
matches "$output" 'script:1:24: ERROR'
runs 1 '' <<<'SELECT * FROM ${db}.trail'
matches "$output" 'placeholder \$\{db\} has no value'
runs 0 'é' < <(echo "INSERT INTO trail VALUES ('é')" | iconv -f UTF-8 -t UTF-16)
runs 0 'é' --encoding latin1 < <(printf "INSERT INTO trail VALUES ('\xe9')")

# What translate prints, the server itself runs.
cat >design <<'SCRIPT'
.LOGON dw/ann,hunter2
CREATE SET TABLE crate, FALLBACK (k BYTEINT, v VARCHAR(9)) UNIQUE PRIMARY INDEX (k);
.IF ERRORCODE <> 0 THEN .QUIT 8
INSERT INTO crate VALUES (1, 'Oak');
SEL count(*) FROM crate WHERE v = 'OAK';
.QUIT
SEL 'unreached';
SCRIPT
equal "$(aisle translate --dialect teradata design | aisle sql --direct -XqAt -v ON_ERROR_STOP=1 2>/dev/null)" 1
fails 'standard input:1:1: SQL has no form for .GOTO' aisle translate - <<<'.GOTO x'
printf '.LOGON a/b,c\nSELECT 1;\n.GOTO x\n\nCREATE MACRO m AS (SEL 1);\n' >design
fails $'^changed\tdesign:1:1\t.LOGON\n.*exact\tdesign:2:1\tSELECT 1\n.*refused\tdesign:5:[0-9]+\tCREATE MACRO.*2 exact, 1 changed, 1 refused$' \
    aisle translate --report design
