SELECT sum(size(numbers)), sum(numbers[0]), count_if(array_contains(numbers, 7)), sum(array_max(numbers)),
  sum(size(array_distinct(numbers)))
FROM events
