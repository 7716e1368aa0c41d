-- Set fields of the shard, such as `paused`. The value "now" stands for the time.
--   ARGV    crawl id, then names and values
--   Result  1
--include shard

even_when_full()
while more() do
  local name, value = text(), text()
  call('HSET', K.meta, name, value == 'now' and now or value)
end
return 1
