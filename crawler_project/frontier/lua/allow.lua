-- With several shards, the home shard divides max-pages among them. A shard gets no more
-- than it has tasks for, so none of the budget is left unused.
--   ARGV    crawl id, max-pages, shard, and that shard's spent, refunded and queued
--   Result  how much the shard may have spent in all
--include shard

local AT_ONCE = 64

local limit, index, spent, refunded, queued = number(), text(), number(), number(), number()
local allowed = math.max(spent, tonumber(call('HGET', K.budget, 'allowed:' .. index)) or 0)
call('HSET', K.budget, 'allowed:' .. index, allowed)
if -refunded < (tonumber(call('HGET', K.budget, 'refunded:' .. index)) or 0) then
  call('HSET', K.budget, 'refunded:' .. index, -refunded)
end
if allowed > spent then return allowed end

for _, amount in ipairs(call('HVALS', K.budget)) do limit = limit - amount end
return call('HINCRBY', K.budget, 'allowed:' .. index, math.max(0, math.min(limit, queued, AT_ONCE)))
