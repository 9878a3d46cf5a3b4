SELECT message, id FROM requests WHERE message IS NOT NULL ORDER BY message, id LIMIT 10
