SELECT count(DISTINCT url) AS urls FROM requests
