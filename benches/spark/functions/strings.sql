SELECT sum(length(replace(name, 'Group', 'team'))), sum(instr(name, ',')), max(upper(trim(name))),
  sum(length(lpad(substring_index(name, ' ', -1), 8, '0')))
FROM events
