SELECT kind, sum(x) FROM events LATERAL VIEW explode(numbers) AS x GROUP BY kind ORDER BY kind
