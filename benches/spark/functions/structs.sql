SELECT sum(point.x), max(point.label)
FROM events
