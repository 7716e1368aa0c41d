-- Store the producer's next batch (its plan) and its source's cursor, before the batch is
-- applied. If the producer dies, the next one applies the same plan again.
--   ARGV    crawl id, producer, the plan's number, the plan (empty: it is done), source, its cursor
--   Result  1, or 0 if another producer has taken over
--include shard

local producer = text()
if call('HGET', K.meta, 'producer') ~= producer then return 0 end
local n, plan, source, cursor = number(), text(), text(), text()
local latest, author = unpack(call('HMGET', K.producer, 'plans', 'author'))
latest = tonumber(latest) or 0
if plan ~= '' and latest == n then return author == producer and 1 or 0 end
if latest ~= (plan == '' and n or n - 1) then return 0 end

if plan == '' then
  call('ZREM', K.feeds, 'plan')
  call('HDEL', K.producer, 'plan')
else
  call('ZADD', K.feeds, '+inf', 'plan')
  call('HSET', K.producer, 'plan', plan, 'plans', n, 'author', producer)
  if source ~= '' then call('HSET', K.producer, 'cursor:' .. source, cursor) end
end
shard.moves = shard.moves + 1
save()
return 1
