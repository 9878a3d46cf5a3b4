SELECT sum(cheap(n)) FROM events WHERE kind < 80
