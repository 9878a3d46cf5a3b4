-- cutting
SELECT substr(s, i), substr(s, l % 5, 3), substr(s, 2, id), left(s, l % 5), right(s, l % 5), right(s, 2),
    trim(s), ltrim(s, 'a '), rtrim(s, '2 '), split_part(s, '0', -2), length(s), octet_length(s),
    position('b' IN s)
FROM edges ORDER BY id
-- building
SELECT s || '!', concat(s, i), concat_ws('-', s, 'z'), replace(s, '2', 'two'), lpad(s, id, 'xy'),
    rpad(s, 5), repeat(s, l % 3), reverse(s), upper(s), lower(s), ascii(s), md5(s)
FROM edges ORDER BY id
-- patterns
SELECT s ILIKE '%é%', s NOT ILIKE 'A_B_', s LIKE '\É\_%', s LIKE s, s ~ '^\w+$', s !~* 'x',
    regexp_replace(s, '(\d)', '<\1>'), regexp_replace(s, '[a-f]', '', 'gi')
FROM edges ORDER BY id
-- rounding
SELECT round(f), round(f, 2), round(m, 1), round(m, -1), round(id * 5, -1), floor(f), ceil(f), floor(m),
    ceil(m), trunc(f), trunc(m, 1), signum(f), abs(m), m / 7, m % 0.4, m * m
FROM edges ORDER BY id
-- floats
SELECT sqrt(abs(f)), power(m, 2), ln(f), log10(i), log(2, id), exp(m / 1e7), sin(m), isnan(f),
    f / f > 0, f / f < 0, f = 0, greatest(f / f, 0.5)
FROM edges ORDER BY f, id DESC
-- times
SELECT date_trunc('month', d), date_trunc('week', t), date_part('dow', d), date_part('week', d),
    date_part('millisecond', t), date_part('epoch', t), d + INTERVAL '1 month', d - INTERVAL '36 hours',
    t - INTERVAL '1 month 1 day 1.5 seconds', d - DATE '2000-01-01', d < t, t::DATE a, (t + INTERVAL '80 years')::TIMESTAMP(0) b
FROM edges ORDER BY id
-- casts
SELECT i::VARCHAR, f::VARCHAR a, m::VARCHAR c, b::VARCHAR, d::VARCHAR, t::VARCHAR, try_cast(s AS INT) e,
    try_cast(s AS DOUBLE) g, try_cast(s AS BOOLEAN) h, try_cast(s AS DATE), try_cast(f AS DECIMAL(9, 2)) j,
    try_cast(f AS BIGINT), m::INT, try_cast(i AS TINYINT UNSIGNED) k, u > 2, u + 1
FROM edges ORDER BY id
-- ranks
SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY b ORDER BY id) n, lag(i, 1, 0) OVER (ORDER BY id)
    FROM edges)
WHERE n <= 2 ORDER BY id
-- aggregates
SELECT b, bool_and(i > 0), bool_or(i > 2), stddev(id), var(id), median(id), median(abs(m)), avg(m), sum(u),
    bit_xor(i), corr(id, l % 5), covar_samp(id, m), covar_pop(id, m), min(m::DOUBLE), count(*)
FROM edges GROUP BY b ORDER BY b
