# shellcheck shell=bash
# aisle report: what its pictures say, that it escapes names and queries, and what it shows to whom.
# LONG=1 also opens the page in Chromium.
source tests/lib/shell.sh

page=$scratch/report.html
odd='<img src=x onerror=alert(1)>&amp;'

# verdict COLUMN: the picture's class, and the percent that a lookup reads.
verdict() {
    sed -n "s/^<figure><figcaption><b title='$1'>.*<svg class=\([a-z]*\) .*<small>[a-z ]* \([^ ]*\)<\/small>.*/\1 \2/p" "$page"
}

copy_new_warehouse 2
aisle start --set shared_buffers=32MB --set fsync=off --set aisle.auto_groom=off
matches "$(aisle report -o -)" '<b>0</b><span>tables'
fails 'name the page' aisle report
fails 'could not create' aisle report -o "$scratch/missing/report.html"
fails 'No space left' aisle report -o /dev/full
fails 'could not write to standard output' bash -c 'aisle run - <<<"SELECT 1" >/dev/full'

sql "CREATE TYPE size AS ENUM ('small', 'medium', 'large', 'huge');
     CREATE DOMAIN amount AS numeric;
     CREATE TABLE sale (gone int, day date, id amount, shop int, name text COLLATE \"en-x-icu\", size size, halves float8,
                        nothing int, document json, \"$odd\" bytea);
     ALTER TABLE sale DROP gone;
     CREATE TABLE spread (k int) WITH (organize_on = 'k');
     CALL aisle.partition_by('spread', 'node1', 'k <= 90', 'node2', 'k > 90');
     INSERT INTO spread SELECT generate_series(1, 100);
     CREATE ROLE stranger LOGIN"
for part in 0 1 2 3 4 5 6 7; do
    echo "INSERT INTO sale SELECT date '0002-01-01 BC' + 200 * $part + i / 10, 10 ^ $part + i / 1000.0, abs(hashint4(i + $part)) % 999,
              (ARRAY['a', 'B', 'c', 'D', 'e', 'F', 'g', 'H'])[$part + 1] || i, (enum_range(NULL::size))[$part / 2 + 1],
              $part % 2 + i / 2001.0, NULL, '1', repeat('long', 50)::bytea FROM generate_series(1, 2000) i;"
done | aisle sql -Xq -v ON_ERROR_STOP=1
sql "CREATE MATERIALIZED VIEW \"$odd\" WITH (join_index) AS SELECT size, count(*) FROM sale GROUP BY size" \
    -c "SELECT count(*) FROM sale WHERE shop = 7 AND name <> '</code><script>alert(2)</script>'" \
    -c 'SELECT size, count(*) FROM sale GROUP BY size' -c 'SELECT sum(k) FROM spread' \
    -c 'ALTER DOMAIN amount ADD CHECK (VALUE / 0 = 1) NOT VALID' >/dev/null
aisle report -o "$page"

equal "$(verdict day), $(verdict id), $(verdict name)" 'good 12%, good 12%, good 12%'
equal "$(verdict size), $(verdict halves), $(verdict shop)" 'fair 25%, fair 50%, bad 100%'
equal "$(verdict nothing), $(verdict document)" 'good nulls, dull 100%'
matches "$(<"$page")" 'node1.*>90<.*\+80%.*node2.*>10<.*−80%'
matches "$(<"$page")" '&#60;/code&#62;&#60;script&#62;.*&#60;img src=x onerror=alert\(1\)&#62;&#38;amp;'
matches "$(<"$page")" 'uses public.&#34;&#60;img'
fails '' grep -E '<(script|img|link)|https?:' "$page"

url=$(aisle url --direct)
aisle report --url "${url/postgres@/stranger@}" -o "$scratch/stranger.html"
fails '' grep -E 'sale|SELECT' "$scratch/stranger.html"

# The advice, and the page without it.
sql 'CREATE TABLE visit AS SELECT i % 9 AS kind, i AS seconds FROM generate_series(1, 200000) i' -c 'SELECT aisle.reset_query_log()' \
    -c "SELECT kind, sum(seconds), '<b>' FROM visit GROUP BY 1" -c 'REVOKE EXECUTE ON FUNCTION aisle.advise FROM PUBLIC' >/dev/null
matches "$(aisle report -o -)" 'predicted to <b>save.*Add the join index <b class=name>public.visit_sums_1.*as fast: .*&#60;b&#62;.*CREATE MAT'
matches "$(aisle report --url "${url/postgres@/stranger@}" -o -)" 'No advice could be given: permission denied.*</html>'

# A node that is down does not pass for an empty one.
aisle stop -D "$AISLE_DIR/nodes/node2"
matches "$(aisle report -o -)" 'No answer from node2.*node2</span><span class=problem>does not answer.*spread<td[^>]*>a node does not'

[[ -n ${LONG:-} ]] || exit 0
document=$(HOME=$scratch chromium --headless --no-sandbox --disable-background-networking --user-data-dir="$scratch/browser" \
    --screenshot="$scratch/report.png" --dump-dom "file://$page")
equal "$(grep -o '<h2>[^<]*' <<<"$document" | cut -c 5- | paste -sd ,)" 'Summary,Clustering,Slowest queries,Join indexes,Skew by node,Tables'
equal "$(grep -o '<svg' <<<"$document" | wc -l)" 9
fails '' grep -E '<(script|img)' <<<"${document//title=\"$'<'img/}"
[[ -s $scratch/report.png ]]
