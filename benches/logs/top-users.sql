SELECT user_id, count(*) AS n
FROM requests
WHERE user_id IS NOT NULL
GROUP BY user_id
ORDER BY n DESC, user_id
LIMIT 10
