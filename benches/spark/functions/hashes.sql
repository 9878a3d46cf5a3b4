SELECT max(md5(name)), max(sha2(name, 256)), bit_xor(xxhash64(name, n)), bit_xor(hash(name, n))
FROM events
