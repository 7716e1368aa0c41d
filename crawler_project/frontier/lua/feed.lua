-- Keep the crawl unfinished while a source has more tasks to come.
--   ARGV    crawl id, the source's name, for how many ms (0: the source is done; -1: no limit)
--   Result  1
--include shard

local name, lasts = text(), number()
if lasts == 0 then
  call('ZREM', K.feeds, name)
else
  call('ZADD', K.feeds, lasts < 0 and '+inf' or now + lasts, name)
end
shard.moves = shard.moves + 1
save()
return 1
