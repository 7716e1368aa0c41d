-- Say that a source has more tasks to come, so that the crawl is not finished; or that it has not.
--   ARGV    crawl id, the source's name, for how many ms (0: no more; -1: until it says so)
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
