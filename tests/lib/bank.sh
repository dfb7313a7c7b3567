# shellcheck shell=bash
# A bank whose books must balance in every snapshot, and clients that keep it busy.  It needs sql, aisle and $scratch.
#
# Each client has accounts of its own, so that nothing but a move could make one fail.

# create_bank ACCOUNTS
create_bank() {
    accounts=$1
    aisle sql -Xq -v ON_ERROR_STOP=1 <<SQL
CREATE TABLE account (id int PRIMARY KEY, branch int NOT NULL, balance bigint NOT NULL) WITH (distribute_on = 'id');
CREATE TABLE branch (id int PRIMARY KEY, entries bigint NOT NULL) WITH (distribute_on = 'replicated');
CREATE TABLE entry (id bigserial PRIMARY KEY, account int REFERENCES account, amount int) WITH (follows = 'account');
CREATE TABLE note (entry bigint REFERENCES entry ON DELETE CASCADE, amount int) WITH (follows = 'entry');
CREATE TABLE tally (account int PRIMARY KEY, amount bigint) WITH (distribute_on = 'random');
INSERT INTO account SELECT i, i % 8, 100 FROM generate_series(0, $accounts - 1) i;
INSERT INTO branch SELECT i, 0 FROM generate_series(0, 7) i;
CREATE MATERIALIZED VIEW by_branch WITH (join_index) AS SELECT branch, sum(balance), count(*) FROM account GROUP BY branch;
CREATE VIEW books AS SELECT
    (SELECT count(*) = $accounts AND sum(balance) = 100::bigint * $accounts FROM account) AS by_index,
    (SELECT count(*) = $accounts AND sum(balance) = 100::bigint * $accounts FROM account WHERE id >= 0) AS by_table,
    (SELECT count(*) FROM entry) = (SELECT sum(entries) FROM branch) AS entries,
    (SELECT count(*) FROM entry JOIN account ON account = account.id JOIN branch ON branch = branch.id) = (SELECT count(*) FROM entry) AS joins,
    (SELECT sum(note.amount) FROM note JOIN entry ON entry = id) IS NOT DISTINCT FROM (SELECT sum(amount) FROM tally) AS notes;
CREATE PROCEDURE audit() LANGUAGE plpgsql AS \$\$
DECLARE
    result books := (SELECT books FROM books);
BEGIN
    ASSERT result = (true, true, true, true, true)::books, result::text;
END \$\$;
SQL
    local level
    for level in 'READ COMMITTED' 'REPEATABLE READ'; do
        # shellcheck disable=SC2154 # the caller sets scratch
        cat >"$scratch/bank-${level%% *}.sql" <<SQL
\set from random(0, 9) * 8 + :client_id
\set to random(10, $accounts / 8 - 1) * 8 + :client_id
\set amount random(1, 9)
BEGIN ISOLATION LEVEL $level;
SELECT balance FROM account WHERE id = :from FOR UPDATE \gset
UPDATE account SET balance = :balance::bigint - :amount WHERE id = :from;
UPDATE account SET balance = balance + :amount WHERE id BETWEEN :to AND :to;
INSERT INTO entry (account, amount) VALUES (:to, :amount) RETURNING id \gset
INSERT INTO note VALUES (:id, :amount);
INSERT INTO tally VALUES (:from, :amount) ON CONFLICT (account) DO UPDATE SET amount = tally.amount + excluded.amount;
UPDATE branch SET entries = entries + 1 WHERE id = :client_id;
END;
SQL
    done
    printf 'BEGIN ISOLATION LEVEL REPEATABLE READ;\nCALL audit();\nCALL audit();\nEND;\n' >"$scratch/bank-old-audit.sql"
    printf 'CALL audit();\n' >"$scratch/bank-audit.sql"
}

# open_bank [PGBENCH-ARGUMENT...]: the arguments are for the writers.
open_bank() {
    # shellcheck disable=SC2154 # the caller sets pg_bin
    local pgbench=("$pg_bin/pgbench" -n -M prepared -T 3600) url
    url=$(aisle url --direct)
    "${pgbench[@]}" -c 3 -f "$scratch/bank-READ.sql" -f "$scratch/bank-REPEATABLE.sql" "$@" "${url:?}" >"$scratch/writers.log" 2>&1 &
    writers=$!
    "${pgbench[@]}" -R 10 -f "$scratch/bank-audit.sql" -f "$scratch/bank-old-audit.sql" "${url:?}" >"$scratch/auditors.log" 2>&1 &
    auditors=$!
}

# Fails if any of their statements has.  The alarm ends pgbench as its time limit would.
close_bank() {
    local status=0
    kill -ALRM "$writers" "$auditors" || status=1
    wait "$writers" || status=1
    wait "$auditors" || status=1
    if ((status != 0)) || grep -q '^number of failed transactions: [1-9]' "$scratch"/{writers,auditors}.log; then
        cat "$scratch"/{writers,auditors}.log >&2
        return 1
    fi
    aisle sql -Xq -v ON_ERROR_STOP=1 -c 'CALL audit()'
}
