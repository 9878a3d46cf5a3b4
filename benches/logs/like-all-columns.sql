SELECT * FROM requests WHERE url LIKE '%guitar/camera%' ORDER BY bytes DESC NULLS LAST, id LIMIT 10
