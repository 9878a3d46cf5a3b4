SELECT level, count(*) AS n, min(url) AS url
FROM requests
WHERE message LIKE '%gateway%timeout%' AND agent NOT LIKE '%Bot%'
GROUP BY level
