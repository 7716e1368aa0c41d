-- Store options in the home shard.
--   ARGV    crawl id, overwrite?, then names and values
--   Result  the options' version
--include shard

even_when_full()
local overwrite, changes = flag(), 0
while more() do
  local name, value = text(), text()
  local old = call('HGET', K.options, name)
  if old ~= value and (overwrite or not old) then
    call('HSET', K.options, name, value)
    changes = 1
  end
end
return call('HINCRBY', K.meta, 'version', changes)
