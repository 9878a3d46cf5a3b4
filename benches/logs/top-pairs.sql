SELECT client_ip, host, count(*) AS n, avg(width) AS width
FROM requests
GROUP BY client_ip, host
ORDER BY n DESC, client_ip, host
LIMIT 10
