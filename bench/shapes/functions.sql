-- What analysts compute on each row, over a fifth as many.
CREATE TABLE visit (id int, person int, began timestamp, ended timestamp, zoned timestamptz, day date, price numeric(10, 2), weight float8, name text, email text, url text, amount_text text, time_text text);
INSERT INTO visit SELECT i, hash(i) % 100000, t, t + to_seconds(hash(i, 2) % 200000), t, t::date, (hash(i, 3) % 100000 + 1)::numeric(18) * 0.01, (hash(i, 4) % 10000000 + 1) / 977, ['ann', 'bob', 'CARL', 'Dina'][1 + i % 4] || ' ' || left(md5(i::text), 7) || ' jr', 'user' || hash(i, 5) % 1000000 || '@site' || hash(i, 6) % 50 || '.com', 'https://shop' || hash(i, 7) % 30 || '.example.com/item/' || hash(i, 8) % 900000 || '?source=ad' || hash(i, 9) % 12 || '&page=' || i % 7, ((hash(i, 10) % 10000000)::numeric(18) * 0.01)::text, (t + INTERVAL 3 DAY)::text FROM (SELECT i, TIMESTAMP '2023-01-01' + to_seconds(hash(i, 1) % 63000000) AS t FROM range(:rows // 5) r (i));
-- queries
SELECT sum(amount_text::numeric) FROM visit; -- SELECT sum(amount_text::numeric(18, 2)) FROM visit
SELECT max(amount_text::float8) FROM visit;
SELECT left(time_text, 10)::date, count(*) FROM visit GROUP BY 1;
SELECT max(time_text::timestamp) FROM visit;
SELECT max(to_timestamp(time_text, 'YYYY-MM-DD HH24:MI:SS')) FROM visit; -- SELECT max(strptime(time_text, '%Y-%m-%d %H:%M:%S')) FROM visit
SELECT max(to_date(left(time_text, 10), 'YYYY-MM-DD')) FROM visit; -- SELECT max(strptime(left(time_text, 10), '%Y-%m-%d')::date) FROM visit
SELECT max(began::text) FROM visit;
SELECT to_char(began, 'YYYY-MM-DD HH24:00'), count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5; -- SELECT strftime(began, '%Y-%m-%d %H:00'), count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5
SELECT max(to_char(zoned, 'DD Mon YYYY HH12:MI:SS AM')) FROM visit; -- SELECT max(strftime(zoned, '%d %b %Y %I:%M:%S %p')) FROM visit
SELECT person % 10, avg(ended - began) FROM visit GROUP BY 1;
SELECT day, max(ended - began) FROM visit GROUP BY 1;
SELECT extract(day FROM ended - began), count(*) FROM visit GROUP BY 1;
SELECT date_bin('15 minutes', began, '2020-01-01'), count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5; -- SELECT time_bucket('15 minutes', began), count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5
SELECT count(*) FROM visit WHERE began::time BETWEEN '09:00' AND '17:00';
SELECT max(began + person * interval '1 minute') FROM visit;
SELECT max(to_timestamp(1700000000 + id)) FROM visit;
SELECT date_trunc('day', zoned, 'Asia/Tokyo'), count(*) FROM visit GROUP BY 1; -- SELECT date_trunc('day', zoned AT TIME ZONE 'Asia/Tokyo'), count(*) FROM visit GROUP BY 1
SELECT extract(hour FROM zoned AT TIME ZONE 'Europe/Paris'), count(*) FROM visit GROUP BY 1;
SELECT extract(year FROM age(timestamp '2030-06-01', began)), count(*) FROM visit GROUP BY 1;
SELECT max(make_date(2000 + person % 30, 1 + id % 12, 1)) FROM visit;
SELECT max(initcap(name)) FROM visit; -- SELECT max(upper(left(name, 1)) || lower(substr(name, 2))) FROM visit
SELECT max(translate(email, '@.', '__')) FROM visit;
SELECT max(concat_ws(', ', name, email, id)) FROM visit;
SELECT max(name || ' <' || email || '> ' || id) FROM visit;
SELECT max(format('%s: %s', name, person)) FROM visit; -- SELECT max(format('{}: {}', name, person)) FROM visit
SELECT max(email::varchar(12)) FROM visit; -- SELECT max(left(email, 12)) FROM visit
SELECT ascii(name), count(*) FROM visit GROUP BY 1;
SELECT lower(split_part(email, '@', 2)), count(*) FROM visit GROUP BY 1;
SELECT (string_to_array(url, '/'))[3], count(*) FROM visit GROUP BY 1;
SELECT count(*) FROM visit WHERE url LIKE ANY (ARRAY['%ad1&%', '%page=3']); -- SELECT count(*) FROM visit WHERE url LIKE '%ad1&%' OR url LIKE '%page=3'
SELECT (regexp_match(url, 'source=([a-z0-9]+)'))[1], count(*) FROM visit GROUP BY 1; -- SELECT regexp_extract(url, 'source=([a-z0-9]+)', 1), count(*) FROM visit GROUP BY 1
SELECT substring(url FROM '^https?://([^/]+)'), count(*) FROM visit GROUP BY 1; -- SELECT regexp_extract(url, '^https?://([^/]+)', 1), count(*) FROM visit GROUP BY 1
SELECT count(*) FROM visit WHERE regexp_like(email, '^user[0-9]*7@'); -- SELECT count(*) FROM visit WHERE regexp_matches(email, '^user[0-9]*7@')
SELECT max(regexp_replace(email, '[^0-9]', '', 'g')) FROM visit;
SELECT sum(round(weight::numeric, 2)) FROM visit; -- SELECT sum(weight::numeric(18, 2)) FROM visit
SELECT width_bucket(weight, 0, 10000, 20), count(*) FROM visit GROUP BY 1; -- SELECT least(floor(weight / 500)::int + 1, 21), count(*) FROM visit GROUP BY 1
SELECT width_bucket(price, 0, 1000, 20), count(*) FROM visit GROUP BY 1; -- SELECT least(floor(price / 50)::int + 1, 21), count(*) FROM visit GROUP BY 1
SELECT sign(price - person), count(*) FROM visit GROUP BY 1;
SELECT max(atan2(sin(radians(weight)), cos(radians(weight)))) FROM visit;
SELECT sum((id & 255) | (person >> 4)) FROM visit;
SELECT sum(round(price * 100 / (person + 1), 2)) FROM visit;
SELECT max(power(price - person, 2)) FROM visit;
SELECT max(sqrt(price * person)) FROM visit;
