SELECT logged_on, extract(HOUR FROM logged_at) AS hour_of_day, count(*) AS n,
  sum(CASE WHEN status >= 400 THEN 1 ELSE 0 END) AS failures
FROM requests
WHERE logged_on BETWEEN DATE '2024-03-10' AND DATE '2024-03-20'
GROUP BY logged_on, hour_of_day
