CREATE TABLE delta.`$out` SHALLOW CLONE delta.`$orders`;

-- timed
MERGE INTO delta.`$out` AS kept
USING (
  -- One order in a hundred, from every file. A fifth of them get new keys.
  SELECT IF(o_custkey % 5 = 0, -o_orderkey, o_orderkey) AS o_orderkey, o_custkey,
    'X' AS o_orderstatus, o_totalprice, o_orderdate, o_orderpriority, o_clerk, o_shippriority,
    o_comment
  FROM orders
  WHERE pmod(xxhash64(o_orderkey), 100) = 0
) AS changed
ON kept.o_orderkey = changed.o_orderkey
WHEN MATCHED THEN UPDATE SET *
WHEN NOT MATCHED THEN INSERT *;

SELECT count(*), bit_xor(xxhash64(*)) FROM delta.`$out`
