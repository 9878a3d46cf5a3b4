SELECT phrase, count(*) AS n
FROM requests
WHERE phrase <> ''
GROUP BY phrase
ORDER BY n DESC, phrase
LIMIT 10
