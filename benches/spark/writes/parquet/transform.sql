-- timed
INSERT OVERWRITE DIRECTORY '$out' USING parquet
SELECT l_orderkey, l_partkey, l_suppkey, l_linenumber, l_quantity,
  CAST(l_extendedprice * (1 - l_discount) AS DECIMAL(15, 2)) AS l_net, l_discount, l_tax,
  l_returnflag, l_linestatus, l_shipdate, l_commitdate, l_receiptdate,
  datediff(l_receiptdate, l_shipdate) AS l_days, l_shipinstruct, lower(l_shipmode) AS l_mode,
  l_comment
FROM lineitem
WHERE l_shipdate <= DATE '1998-11-01';

SELECT count(*), bit_xor(xxhash64(*)) FROM parquet.`$out`
