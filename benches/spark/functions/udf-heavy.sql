SELECT sum(heavy(real)) FROM events WHERE kind < 80
