# shellcheck shell=bash
# The loader's spellings, compression, rejects and --create; nzload beside external tables; and aisle unload.
source tests/lib/shell.sh
cd "$scratch"
umask 022
start_warehouse --set shared_buffers=32MB --set timezone=UTC
sql 'CREATE TABLE item (id int NOT NULL, name varchar(9), price numeric, day date);
     CREATE TABLE moment (at timestamp, since date);
     CREATE TABLE words (a text, b text)'

# given FORMAT [ARGUMENT...]: writes in.csv.
given() {
    # shellcheck disable=SC2059 # the format is the file
    printf "$@" >in.csv
}

take_rows() {
    sql "WITH gone AS (DELETE FROM $1 RETURNING *) SELECT string_agg(gone::text, ' ' ORDER BY gone) FROM gone"
}

# loads TABLE ROWS [OPTION...]
loads() {
    aisle load "${@:3}" "$1" in.csv >/dev/null
    equal "$(take_rows "$1")" "$2"
}

# refuses TABLE REGEX [OPTION...]
refuses() {
    fails "$2" aisle load "${@:3}" "$1" in.csv
    equal "$(take_rows "$1")" ''
}

both='(1000,oak,1234.50,2024-04-03) (2000,elm,-7.125,2024-12-25)'
for file in \
    '1.000;oak;1.234,50;03.04.2024\n2.000;elm;-7,125;25.12.2024\n' \
    '"1,000",oak,"1,234.50",4/3/2024\n"2,000",elm,(7.125),12/25/2024\n' \
    '1 000\toak\t1\xc2\xa0234,50 €\t3 April 2024\n2000,0\telm\t7,125-\tWed, Dec 25th, 2024\n' \
    "1'000|oak|\$1'234.50|03-APR-24|\r\n2000|elm|\xe2\x88\x927.125|20241225|\r\n"; do
    given "$file"
    loads item "$both"
done
given '31/01/2024 10:05 PM,03/04/2024\n2024-01-31-22.05.01.5,\n'
loads moment '("2024-01-31 22:05:00",2024-04-03) ("2024-01-31 22:05:01.5",)'
given '1 Jan 2024,1 Jan 2024\n2024-01-31 -08:00,"January 8, 0099 BC"\n'
loads moment '("2024-01-01 00:00:00",2024-01-01) ("2024-01-31 00:00:00","0099-01-08 BC")'
given '1,oak,,03/04/2024\n'
refuses item 'line 1, column day: "03/04/2024" can be read in more than one way; give --date-order'
given '1,oak,,13/04/2024\n2,elm,,04/13/2024\n3,ash,,03/04/2024\n'
refuses item 'line 3, column day: .*--date-order' --max-errors 5
given '1;oak;1.234;\n'
refuses item 'column price: .*--decimal-mark'
loads item '(1,oak,1234,)' --decimal-mark ,
given '1.234,oak,1.234,\n'
refuses item 'column id'
given '1;oak;1,5;\n2;elm;1.5;\n'
refuses item 'line 2, column price: "1.5" is not a number with a decimal comma' --decimal-mark ,
given 'shop,id,remark,name\nnorth,1,x,oak\n'
refuses item 'names "shop".*--skip-unknown'
loads item '(1,oak,,)' --skip-unknown
given '1,oak,NA,\n'
loads item '(1,oak,,)' --null NA
given "'it''s, ok',\"c\"\n"
loads words '("it'\''s, ok","""c""")' --quote "'"
given 'a\\\tb\\\\\t\\N\n"q\\"\\n"\tx\\\ny\n'
loads words $'("a\tb\\\\",) ("q""\n","x\ny")' --escape "\\" --null '\N'
given 'x\x01caf\xe9\n'
refuses words 'line 1: invalid byte.*--encoding' -d ^A
loads words '(x,café)' -d ^A --encoding windows-1252
printf 'b\ta\r\n表\té\r\n' | iconv -f UTF-8 -t UTF-16 >in.csv
loads words '(é,表)'

# What settles a spelling may come long after the first chunk, in a pipe too.
seq 40000 | sed 's|$|,oak,1,03/04/2024|' >in.csv
echo '0,elm,"1,000.5",25/04/2024' >>in.csv
aisle load item in.csv
sed '$s/,"1,000.5"/,1/' in.csv | aisle load item -
equal "$(sql 'SELECT count(*), max(price), min(day), max(day) FROM item' -c 'TRUNCATE item')" '80002|1000.5|2024-04-03|2024-04-25'
{ seq 40000 | sed 's|$|,oak,1,2024-01-02|' && echo '0,elm,1,03-04-24'; } >in.csv
refuses item 'line 40001, column day: .*--date-order'

# Quoted line breaks, doubled quotes and CRLF over many chunks, with and without values to respell.
for ending in '\n' '\r\n'; do
    for price in 1.5 1,5; do
        seq 29999 | awk -v ending="$ending" -v price="$price" '{ printf "%d;\"a\r\n\\.\n\"\"\";%s;%s", $1, price, ending }' >in.csv
        aisle load item in.csv
        equal "$(sql 'SELECT count(DISTINCT id), sum(price), count(DISTINCT name), max(length(name)) FROM item' -c 'TRUNCATE item')" '29999|44998.5|1|7'
        printf ';"x\ny";1;%b' "$ending" >>in.csv
        refuses item 'line 89998: null value'
    done
done

{ echo b,a && seq 50000 | sed 's/$/,x/'; } >plain
{ head -n 100 plain | gzip && tail -n +101 plain | gzip; } >two.gz
{ head -n 100 plain | zstd && tail -n +101 plain | zstd; } >two.zst
equal "$(aisle load words two.gz plain - <two.zst)" 'loaded 150000 rows into words'
sql 'TRUNCATE words'
for file in two.gz two.zst; do
    head -c -2 "$file" >in.csv
    refuses words 'is cut off'
done

# Bad rows of every kind, whether the program or the server finds them.
sql "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
     CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent, note text CHECK (note <> 'no'))"
printf '%b\n' 'id,parent,note' '7,1' '2,2,orphan' '1,1,"twice\nover"' '9,1,no' 'x,1,a' '8,1,\xff' '6,"1"1,a' >bad
{ head -n 1 bad && seq 10 2500 | sed 's/$/,1,"a\nb"/' && echo 1,1,a && tail -n +2 bad && seq 2501 5008 | sed 's/$/,1,/'; } >in.csv
refuses child 'more than 6 bad rows; nothing was loaded' --max-errors 6
matches "$(aisle load child in.csv --max-errors 7 --rejects rejected 2>&1)" \
    'line 4985, column note: expected 3.*line 4986: .*foreign key.*line 4987: duplicate.*line 4992.*loaded 5000 rows into child, and rejected 7'
cmp bad rejected
fails 'would overwrite' aisle load child in.csv --rejects in.csv
given '1,a,,\n2,"b,,\n'
refuses item 'never closed' --rejects rejected
{ seq 20000 | sed 's|$|,oak,1,|' && echo 'x,,,' && seq 3 | sed 's|$|,far too long,1,|'; } >in.csv
equal "$(aisle load item - --rejects rejected <in.csv 2>/dev/null)" 'loaded 20000 rows into item, and rejected 4'
sql 'TRUNCATE item'

# A key that the first and the last of many wide rows share, and a trigger that objects.
sql "TRUNCATE child; CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''unlucky''; END';
     CREATE TRIGGER unlucky AFTER INSERT ON child FOR EACH ROW WHEN (new.id = 13) EXECUTE FUNCTION object()"
{ seq 2000 && echo 1; } | sed "s/\$/,1,$(printf '%0500d' 0)/" >in.csv
refuses child 'line 2001: duplicate key'
matches "$(aisle load child in.csv --max-errors 2 2>&1)" 'line 13: unlucky.*line 2001.*loaded 1999 rows'

columns_of() {
    sql "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = '$1'::regclass AND attnum > 0"
}
{
    printf 'Stock, as counted\n\nZip;Unit Price (€);Big;Day;When;OK;Phone;Version;IP;Zip;\n'
    seq 20000 | sed 's|.*|10115;1,50;&;03.04.2024;2024-01-02 10:00:00+02;TRUE;+49;1,1;192.168.100.200;1;|'
    echo '01067;-1.002,25;12345678901;;;false;49;1,10;;x;'
} | aisle load --create '"New; one"' -
equal "$(columns_of '"New; one"')" "zip text, unit_price_€ numeric(18,2), big bigint, day date, when timestamp with time zone, \
ok boolean, phone text, version numeric, ip text, zip_2 text"
equal "$(sql 'SELECT * FROM "New; one" WHERE NOT ok')" '01067|-1002.25|12345678901|||f|49|1.10||x'
given '1|oak|\n2|elm|\n'
loads bare '(1,oak) (2,elm)' --create
refuses bare 'already exists' --create
given 'id,day\n1,03/04/2024\n'
fails '--date-order' aisle load --create dated in.csv
printf 'Day,Shop,ID\n2024-01-02,north,2\n' >second.csv
aisle load --create --date-style mdy dated in.csv second.csv
equal "$(take_rows dated)" '(1,2024-03-04,) (2,2024-01-02,north)'

# netezza ROWS [OPTION VALUE]...: nzload and an external table read in.csv alike.
# What another type would alter stays text, and a two-digit year that programs read differently takes an option.
printf 'tags,grade,born,price\n"1,2",5-,01/15/55,"1,50"\n"3,45",4,12/25/99,"20,00"\n' >in.csv
matches "$(aisle load --create kept in.csv 2>&1)" '\(tags text, grade text, born text, price numeric\(18, 2\)\)'
printf ',born\n0,01/15/55\n1,12/25/99\n' >in.csv
aisle load --create --first-year 1930 births in.csv
equal "$(sql 'SELECT min(born), count(*) FROM births')" '1955-01-15|2'
fails 'line 1, column born: .* two centuries; give --first-year' aisle load births - <<<'2,15-JAN-55'
equal "$(aisle unload --for-spreadsheet "SELECT '=1+1' AS \"@a\", -1 AS n, 'a,\"=b' AS t")" $'\xef\xbb\xbf"\'@a","n","t"\n"\'=1+1","-1","a,""=b"'

netezza() {
    local options=("${@:2}") flags=() list=delim,tab at
    for ((at = 0; at < ${#options[@]}; at += 2)); do
        flags+=("-${options[at]}" "${options[at + 1]}")
        list+=",${options[at]},\"${options[at + 1]//\\/\\\\}\""
    done
    aisle nzload -db dw -u ann -pw hunter2 -t item -df in.csv "${flags[@]}" >/dev/null || true
    equal "$(take_rows item)" "$1"
    sql "INSERT INTO item SELECT * FROM aisle.external_rows(NULL::item, '$scratch/in.csv', '{$list}')" || true
    equal "$(take_rows item)" "$1"
}
given '1\t\t\t\n2\tNull\tNULL\t2024-01-02\t\n3\t"a\\"\t1\t\n'
netezza '(1,"",,) (2,,,2024-01-02) (3,"""a\\""",1,)'
given 'head\n1|a\\|b|1,5|03/04/69\n2|far too long\n3|x|x|\n4|late||\n'
options=(delim '|' skipRows 1 maxRows 4 escapeChar "\\" decimalDelim ',' dateStyle DMY2 y2Base 1950 fillRecord true truncString true)
netezza '' "${options[@]}"
netezza '(1,a|b,1.5,1969-04-03) (2,"far too l",,)' "${options[@]}" maxErrors 2
given "1\t'\xa4\t'\t\t\n2\ta\x02\t\t\n"
netezza $'(1,"€\t",,)' quotedValue single encoding latin9 maxErrors 0
printf 'DATAFILE in.csv { TableName item QuotedValue SINGLE Encoding latin9 MaxErrors 0 BadFile rejected }' >control
equal "$(aisle load -cf control 2>/dev/null || echo "status $?")" $'loaded 1 row into item, and rejected 1\nstatus 2'
equal "$(aisle load -cf control -ctrlChars)" 'loaded 2 rows into item'
fails 'the option layout is not supported' aisle nzload -t item -layout x
fails 'permission denied' sql "SET ROLE pg_monitor; SELECT * FROM aisle.external_rows(NULL::record, '$scratch/in.csv') AS e (a text)"

sql "CREATE TABLE odd (\"a \"\"b\"\"\" text, f float8, n numeric, d date, z timestamptz, i interval, y bytea, j jsonb, r int[], c char(3),
                       twice float8 GENERATED ALWAYS AS (f / 2) STORED);
     INSERT INTO odd (\"a \"\"b\"\"\") VALUES (NULL), (''), (' '), ('\\N'), ('\\.'), (E'\\n\\\\.\\n'), (E'a\\r\\nb\\r'), ('\",;|'), (U&'\\FEFF');
     INSERT INTO odd VALUES (NULL, 0.1::float8 + 0.2, 1.234, '0044-03-15 BC', '2024-03-04 01:02:03.456789+05', '-1 day 25:00', '\\x00ff',
                             'null', '{1,NULL}', ''), ('x', '-0', 'NaN', 'infinity', '0001-01-01', '1 year', '', '\"\"', '{}', ' a'),
                            ('y', 1e-320, 1e300, '12345-01-02', '-infinity', '0', NULL, '[1.10]', '[0:0]={1}', NULL);
     CREATE TABLE lone AS SELECT \"a \"\"b\"\"\" AS w FROM odd"
for table in odd lone; do
    for file in out.csv out.gz out.zst; do
        PGDATESTYLE='SQL, DMY' aisle unload "$table" -o "$file"
        sql "CREATE TABLE back (LIKE $table INCLUDING GENERATED)"
        aisle load back "$file"
        equal "$(sql 'SELECT t::text FROM back t ORDER BY 1' -c 'DROP TABLE back')" "$(sql "SELECT t::text FROM $table t ORDER BY 1")"
    done
done
equal "$(aisle unload "SELECT 1 AS n, NULL AS z; -- done" -d tab --null NA)" $'"n"\t"z"\n"1"\tNA'
cp out.csv before.csv
fails 'division by zero' aisle unload 'SELECT 1 / (9 - g) FROM generate_series(1, 9) g' -o out.csv
cmp out.csv before.csv
equal "$(echo out.csv*)" out.csv
