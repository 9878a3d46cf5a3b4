SELECT max(get_json_object(json, '$.user.name')), max(get_json_object(json, '$.tags[0]'))
FROM events
