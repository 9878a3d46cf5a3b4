SELECT id, url, latency FROM requests WHERE latency IS NOT NULL ORDER BY latency DESC, id LIMIT 10
