-- Nearly every value is distinct, so that no engine gains from evaluating a dictionary.
SELECT id, h % 1000000 n, int(h % 100) kind, h % 10000000 / 128 real, cast(h % 1000000 / 100 AS DECIMAL(12, 2)) price,
  concat(' Visitor ', conv(h % 100000000, 10, 36), ', of Group ', h % 97) name,
  concat('https://shop', h % 50, '.example/item/', h % 1000000, '?ref=', conv(h % 99999, 10, 16)) url,
  string(h % 100000000) digits,
  timestamp_seconds(1500000000 + h % 250000000) moment,
  string(timestamp_seconds(1500000000 + h % 250000000)) stamp,
  concat('{"id": ', id, ', "user": {"name": "u', h % 9999, '"}, "tags": [', h % 7, ', 2]}') json,
  transform(sequence(0, int(h % 7)), i -> int(shiftright(h, i) % 1000)) numbers,
  named_struct('x', h % 5000, 'label', concat('l', h % 300)) point,
  map('a', h % 11, concat('k', h % 3), id) counts
FROM (SELECT id, shiftrightunsigned(xxhash64(id), 1) h FROM range(0, $rows, 1, 4))
