SELECT sum(counts['a']), sum(size(counts)), count(counts['k1'])
FROM events
