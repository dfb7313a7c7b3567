-- Unique strings of about 200 bytes, a tenth as many.
CREATE TABLE page (id int, site int, address text);
INSERT INTO page SELECT i, hash(i) % 1000, 'https://example.com/' || hash(i, 1) % 5000 || '/' || repeat(md5(i::text), 2) || '?from=' || sha256(i::text) || '&to=' || sha1(i::text) FROM range(:rows // 10) r (i);
-- queries
SELECT count(DISTINCT address) FROM page;
SELECT count(*) FROM page WHERE address LIKE '%abcd%';
SELECT site, max(address) FROM page GROUP BY site;
SELECT split_part(address, '/', 4), sum(length(address)) FROM page GROUP BY 1;
SELECT id, address FROM page ORDER BY address DESC LIMIT 10;
SELECT count(*) FROM page a JOIN page b USING (address) WHERE a.site < 300;
SELECT id FROM page WHERE address = (SELECT address FROM page WHERE id = 77);
SELECT count(DISTINCT md5(address)) FROM page;
