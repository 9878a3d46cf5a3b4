SELECT regexp_replace(referrer, '[.]example/.*$', '') AS site, avg(length(referrer)) AS size,
  count(*) AS n
FROM requests
WHERE referrer IS NOT NULL
GROUP BY site
ORDER BY n DESC, site
LIMIT 10
