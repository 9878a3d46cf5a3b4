SELECT max(wide % 2) AS a, sum(narrow) AS b, sum(key_id) AS c, sum(amount) AS d FROM facts
