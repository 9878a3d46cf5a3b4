SELECT max(concat(upper(trim(name)), '!')) FROM events WHERE kind < 80
