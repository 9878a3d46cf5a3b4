SELECT id, status, url FROM requests WHERE client_ip = '10.1.2.3' OR bytes = 123456
