SELECT max(shout(name)) FROM events WHERE kind < 80
