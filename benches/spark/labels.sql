SELECT concat('Label ', xxhash64(id) % 500) COLLATE UTF8_LCASE label FROM range(0, $rows, 1, 4)
