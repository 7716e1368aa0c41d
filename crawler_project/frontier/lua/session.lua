-- Set fields of the session. An empty value deletes its field.
--   ARGV    crawl id, then names and values
--   Result  1
--include shard

even_when_full()
while more() do
  local name, value = text(), text()
  if value == '' then call('HDEL', K.session, name) else call('HSET', K.session, name, value) end
end
return 1
