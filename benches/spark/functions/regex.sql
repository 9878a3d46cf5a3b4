SELECT count_if(url RLIKE 'item/[0-9]*7[?]'), sum(length(regexp_extract(url, 'ref=([0-9A-F]+)', 1))),
  sum(length(regexp_replace(url, '[0-9]+', '#')))
FROM events
