SELECT sum(factor) AS total FROM facts JOIN keys ON facts.key_id = keys.id
