-- Three inputs that are unlike the others in shape. Each row has an id, a k with 1,000 values, and a random v.
CREATE MACRO keyed(count) AS TABLE SELECT i AS id, hash(i, 'k') % 1000 AS k, hash(i, 'v') % 1000000000 AS v FROM range(count) t(i);

-- 200 columns. k and v are the last two, so that no reader can stop early.
COPY (
  WITH cells AS (SELECT id, k, v, 'c' || lpad(c::VARCHAR, 3, '0') AS name, hash(id, c) % 100000 AS cell FROM keyed(250000), range(197) t(c))
  SELECT id, COLUMNS('^c'), k, v FROM (PIVOT cells ON name USING any_value(cell)) ORDER BY id
) TO 'wide.csv';

-- Quoted texts of about 2 KB, with line breaks, commas and quotes in them.
COPY (SELECT id, text, k, v FROM keyed(150000) JOIN (SELECT row_number() OVER () - 1 AS id, text FROM 'docs.jsonl' LIMIT 150000) USING (id) ORDER BY id) TO 'texts.csv';

-- 53 small members. The 50 come from the first columns of wide.csv, as one-digit numbers and short strings.
COPY (
  SELECT id + 250000 * pass AS id, COLUMNS('^c0([01].|2[0-4])') % 10, to_base(COLUMNS('^c0(2[5-9]|[34].)') % 1000, 36) || 'x', k, v + pass AS v
  FROM 'wide.csv', range(2) t(pass) ORDER BY 1
) TO 'members.jsonl' (FORMAT json);
