SELECT sum(amount) AS total FROM facts
