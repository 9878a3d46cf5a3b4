SELECT lower(agent) AS name, count(*) AS n
FROM requests
WHERE agent IS NOT NULL
GROUP BY name
ORDER BY n DESC, name
LIMIT 10
