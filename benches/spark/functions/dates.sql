SELECT max(date_trunc('week', moment)), sum(hour(from_utc_timestamp(moment, 'America/New_York'))),
  max(add_months(date(moment), kind)), sum(weekofyear(moment))
FROM events
