SELECT max(total) AS most, count(*) AS n
FROM (SELECT key_id, sum(amount) AS total FROM facts GROUP BY key_id) AS totals
