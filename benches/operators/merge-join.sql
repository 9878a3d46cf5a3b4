SELECT sum(weight) AS total FROM facts JOIN others ON facts.wide = others.other
