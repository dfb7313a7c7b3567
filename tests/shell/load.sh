#!/usr/bin/env bash
# aisle load: what it detects, what it refuses, and where it says a bad row is.  Every case runs on a heap
# table and on an Aisle table, which take different paths for trailing separators and blank lines.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"
cd "$scratch"
start_warehouse

# given FORMAT [ARGUMENT...]: empties the tables and writes in.csv.
given() {
    sql 'TRUNCATE item, words, word'
    # shellcheck disable=SC2059 # the format is the file
    printf "$@" >in.csv
}

rows_of() {
    sql "SELECT string_agg(t::text, ' ' ORDER BY t) FROM $1 t"
}

# loads TABLE ROWS [OPTION...]
loads() {
    aisle load "${@:3}" "$1" in.csv >/dev/null
    equal "$(rows_of "$1")" "$2"
}

# refuses TABLE REGEX [OPTION...]
refuses() {
    fails "$2" aisle load "${@:3}" "$1" in.csv
    equal "$(rows_of "$1")" ''
}

finds_the_layout() {
    local both='(1,oak,1.50,2024-01-02) (2,elm,,)' file
    for file in \
        '1,oak,1.5,2024-01-02\n2,elm,,\n' \
        '1;oak;1.5;2024-01-02\r\n2;elm;;' \
        '1, "oak", 1.5, 2024-01-02\n2, elm, ,\n' \
        '1\toak\t1.5\t2024-01-02\r2\telm\t\t\r' \
        '1|oak|1.5|2024-01-02|\n\n2|elm|||\n' \
        '1,oak,1.5,2024-01-02,,\r\r\n2,elm,,,,\n  \n' \
        '\xef\xbb\xbf"id","name","unit_price","day"\r\n"1","oak","1.5","2024-01-02"\r\n\r\n"2","elm","",""\r\n' \
        'Day;NAME;Unit Price;id;\n2024-01-02;oak;1.5;1;\n;;;;\n;elm;;2;\n' \
        'Trees, as counted\n\nid|name|unit_price|day\n1|oak|1.5|2024-01-02\n2|elm||\n' \
        'Trees,,,\n,,,\nnumber,tree,cost,date\n1,oak,1.5,2024-01-02\n2,elm,,\n'; do
        given "$file"
        loads item "$both"
    done
    given 'name,id\noak,1\n'
    loads item '(1,oak,9.00,)'
    given '1^oak^^\n'
    loads item '(1,oak,,)' --delimiter '^'
    given '1|a,b,c,d||\n2|e,f,g,h||\n'
    loads item '(1,"a,b,c,d",,) (2,"e,f,g,h",,)'
    given 'b,a\nx,y\n'
    loads words '(y,x)'
    given 'b,a\nx,y\n'
    loads words '(b,a) (x,y)' --no-header
    given 'p,q\nx,y\n'
    loads words '(x,y)' --header
    given 'w\nyes, please\nno\n'
    loads word '(no) ("yes, please")'
    given ''
    loads item ''
    given 'id,name\n'
    loads item ''
}

keeps_values() {
    given ',""\n'
    loads words '(,"")'
    given 'x, y\n'
    loads words '(x," y")' --delimiter ,
    given 'NA,"NA"\n'
    loads words '(,NA)' --null NA
    given '5" nail,say "hi"\n6" nail, x \n'
    loads words '("5"" nail","say ""hi""") ("6"" nail"," x ")'
    given '"a" b\t"\n'
    loads words '("""a"" b","""")' --no-quotes
    given 'x\n\\.\ny\n'
    loads word '("\\.") (x) (y)'
    given 'x,y\n,\n\n'
    loads words '(x,y) (,)' --keep-empty-rows
    given '1,oak,,03/04/2024\n'
    loads item '(1,oak,,2024-04-03)' --date-order dmy
}

refuses_to_guess() {
    given 'a1,b|c\nd,e|f\n'
    refuses words 'both "\|" and ",".*--delimiter'
    given 'x,y\nz,v\n'
    refuses word 'one column.*--delimiter'
    given 'a,q\nx,y\n'
    refuses words 'line 1: .*--header or --no-header'
    given 'one,oak,1.5,2024-01-02\n2,elm,,\n'
    refuses item 'line 1, column id'
    given 'name,id,cost,day\noak,1,2,\n'
    refuses item 'line 1: the header names "cost"'
    given 'id,name,unit_price,day,shop\n1,oak,2,,x\n'
    refuses item 'the header names "shop"'
    given 'id,ID\n1,2\n'
    refuses item 'names column id twice'
    given '1,oak,,\nid,name,unit_price,day\n2,elm,,\n'
    refuses item 'line 2, column id'
    given '1,oak,,03/04/24\n'
    refuses item 'line 1, column day: .*--date-order'
    given 'x\t\\N\n'
    refuses words 'line 1, column b: .*--null'
    given 'PK\x03\x04'
    refuses word workbook
}

names_the_bad_row() {
    given 'Title\n\nid,name,unit_price,day\n1,"a\nb",,\n\n,,,\n2,"c\n\nd",x,\n'
    refuses item 'in.csv, line 8, column unit_price: invalid input syntax'
    given '1,"a\r\nb",,\r\n2,"c\nd",,\r\n\r\n3,e,x,\r\n'
    refuses item 'line 6, column unit_price'
    given '1|a|||\n2|b|||\n3|c||\n'
    refuses item 'line 3, column day: expected 4 fields, found 3'
    given '1,a,,\n2,b,,\n3,c, d,,\n'
    refuses item 'line 3, after column day: expected 4 fields, found 5'
    given '1,a,,\n2,b,x,\n3\n'
    refuses item 'line 2, column unit_price'
    given '1,a,,\n2,"b,,\n3,c,,\n'
    refuses item 'line 2, column name: a quote is never closed'
    given '1,a,,\n2,"b"c,,\n'
    refuses item 'line 2, column name: text follows the closing quote'
    given '1,a,,\n,b,,\n'
    refuses item 'line 2: null value in column "id"'
    given 'id,name\n1,a\n2,\xff\n'
    refuses item 'line 3: invalid byte sequence'

    given '1,a,,\n'
    printf 'id,name\n\n2,b\nx,c\n' >second.csv
    fails 'second.csv, line 4, column id' aisle load item in.csv second.csv
    fails 'could not open missing.csv' aisle load item in.csv missing.csv
    equal "$(rows_of item)" ''
    equal "$(printf 'name;id\nb;2\n' | aisle load item in.csv - in.csv)" 'loaded 3 rows into item'
}

# Seeded rows over many chunks, with each oddity rare enough that clean and rewritten chunks alternate.
# Writes in.csv, and the same rows in COPY's text format to want.txt.
write_random_rows() {
    awk -v seed="$1" -v separator="$2" -v ending="$3" 'BEGIN {
        srand(seed)
        for (id = 1; id <= 60000; id++) {
            value = written = wanted = substr("abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz", 1, 1 + rand() * 50)
            odd = int(rand() * 40000)
            if (odd == 0) { written = "\"" value "\n\"\"\n\""; wanted = value "\\n\"\\n" }
            else if (odd == 1) written = wanted = value "\"" value "\""
            else if (odd == 2) printf "%s%s%s", separator, separator, ending >"in.csv"
            else if (odd == 3) printf "\n" >"in.csv"
            else if (odd < 9000) { written = "\"\"\"" value separator "\""; wanted = "\"" value separator }
            printf "%d%s%s%s", id, separator, written, ending >"in.csv"
            printf "%d\t%s\n", id, wanted >"want.txt"
        }
    }'
}

streams_many_chunks() {
    local seed=0 separator ending
    for separator in ',' '|'; do
        for ending in '\n' '\r\n' "$separator\n"; do
            given ''
            write_random_rows $((seed += 1)) "$separator" "$ending"
            sql 'TRUNCATE twin' -c '\copy twin FROM want.txt'
            aisle load words - <in.csv
            equal "$(sql 'SELECT count(*) FROM words')" 60000
            equal "$(sql 'SELECT count(*) FROM (TABLE twin EXCEPT ALL TABLE words) missing')" 0
            printf 'far too long%sx%b' "$separator" "$ending" >>in.csv
            fails "line $(wc -l <in.csv), column a: value too long" aisle load words - <in.csv
        done
    done
    given 'x,"%03000000d\n"\ny,z\n' 7
    aisle load words in.csv
    equal "$(sql 'SELECT sum(length(b)) FROM words')" 3000002
}

takes_any_table() {
    sql "CREATE TABLE \"it's; odd\" (gone int, \"a\"\"b\" int, \"A\" int, twice int GENERATED ALWAYS AS (\"A\" * 2) STORED)
         USING $1; ALTER TABLE \"it's; odd\" DROP gone"
    given '3,4\n'
    loads "\"it's; odd\"" '(3,4,8)'
    fails 'does not exist' aisle load nowhere in.csv
    sql "DROP TABLE \"it's; odd\""
}

sql 'CREATE TABLE twin (a varchar(7), b text) USING heap'
for method in heap aisle; do
    sql "CREATE TABLE item (id int NOT NULL, name text, unit_price numeric(6,2) DEFAULT 9, day date) USING $method;
         CREATE TABLE words (a varchar(7), b text) USING $method;
         CREATE TABLE word (w text) USING $method"
    finds_the_layout
    keeps_values
    refuses_to_guess
    names_the_bad_row
    streams_many_chunks
    takes_any_table "$method"
    sql 'DROP TABLE item, words, word'
done
