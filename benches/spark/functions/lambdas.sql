SELECT sum(size(filter(numbers, x -> x > kind))), sum(transform(numbers, x -> x * 2 + 1)[0]),
  count_if(exists(numbers, x -> x = 5))
FROM events
