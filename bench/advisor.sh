#!/usr/bin/env bash
# Times aisle advise on a log of many different shapes over a star schema.
# Usage: bench/advisor.sh [SHAPES [ROWS [NODES]]]

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
shapes=${1:-1000} rows=${2:-5000000} nodes=${3:-}
[[ $shapes =~ ^[1-9][0-9]*$ && $rows =~ ^[1-9][0-9]*$ ]] || die "give the numbers of shapes and of rows"

make_scratch
"$aisle" start ${nodes:+--nodes "$nodes"}
sql <<SQL
CREATE TABLE sale WITH (distribute_on = 'random') AS
    SELECT n / ($rows / 2000 + 1) AS day, abs(hashint4(n)) % 500 AS shop, abs(hashint4(-n)) % 50000 AS item,
           abs(hashint8(n + 5000000000)) % 100000 AS buyer, n % 50 AS quantity, n % 9973 AS price
    FROM generate_series(1, $rows) n;
SELECT format('CREATE TABLE %1\$s AS SELECT n AS %1\$s, n / (%2\$s / 5) AS %1\$s_0, n / (%2\$s / 25) AS %1\$s_1,
               n / (%2\$s / 100) AS %1\$s_2 FROM generate_series(0, %2\$s - 1) n', name, size)
FROM (VALUES ('day', 2000), ('shop', 500), ('item', 50000), ('buyer', 100000)) AS dimension (name, size) \gexec
SQL

# Each dimension is left out, filtered on one of three levels, or grouped on one.
say "logging $shapes shapes"
sql >/dev/null <<SQL
SELECT aisle.reset_query_log();
SELECT format('SELECT %s FROM sale %s WHERE true %s GROUP BY (%s)',
              (ARRAY['sum(price)', 'sum(price * quantity)', 'count(*), avg(quantity)'])[1 + shape % 3],
              string_agg(format('JOIN %1\$s USING (%1\$s)', name), ' ') FILTER (WHERE use > 0),
              string_agg(format('AND %s_%s = 3', name, use - 1), ' ') FILTER (WHERE use BETWEEN 1 AND 3),
              string_agg(format('%s_%s', name, use % 2), ', ') FILTER (WHERE use > 3))
FROM (SELECT shape FROM generate_series(0, 3 * 1296 - 1) shape ORDER BY hashint4(shape) LIMIT $shapes) shapes,
     unnest(ARRAY['day', 'shop', 'item', 'buyer'], ARRAY[3, 18, 108, 648]) AS dimension (name, place),
     LATERAL (SELECT shape / place % 6 AS use) uses
GROUP BY shape \gexec
SQL

began=$(microseconds)
"$aisle" advise >"$scratch/advice.sql"
echo "Advice took $((($(microseconds) - began) / 1000)) ms, and has $(grep -c '^-- [0-9]*\. ' "$scratch/advice.sql") steps."
sed -n '/^-- \(In all\|Nothing\)/,$p' "$scratch/advice.sql"
