SELECT session_id, count(*) AS n, max(latency) AS slowest
FROM requests
WHERE session_id IS NOT NULL
GROUP BY session_id
ORDER BY n DESC, session_id
LIMIT 10
