SELECT count(*) AS n FROM requests WHERE url LIKE '%checkout%'
