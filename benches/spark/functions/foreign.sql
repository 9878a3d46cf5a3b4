SELECT count(*) FROM (SELECT label FROM labels GROUP BY label)
