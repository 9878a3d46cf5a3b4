SELECT max(date_format(moment, 'dd/MM/yyyy HH:mm')), max(to_timestamp(stamp, 'yyyy-MM-dd HH:mm:ss')),
  max(cast(stamp AS TIMESTAMP))
FROM events
