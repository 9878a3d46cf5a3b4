SELECT url, count(*) AS n, sum(bytes) AS sent FROM requests GROUP BY url ORDER BY n DESC, url LIMIT 10
