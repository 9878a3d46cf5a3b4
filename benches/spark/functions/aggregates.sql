SELECT kind, max_by(n, id), approx_count_distinct(n), round(corr(n, real), 6), size(collect_set(n % 500))
FROM events GROUP BY kind ORDER BY kind
