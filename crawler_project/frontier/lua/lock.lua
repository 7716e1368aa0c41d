-- Acquire, renew or release a lock that expires, such as the one for reading the seed key.
--   ARGV    crawl id, the lock's name, who asks, for how many ms (0 releases it)
--   Result  how often the lock has been released, or -1 if another process holds it
--include shard

local name, who, lasts = text(), text(), number()
local holder, ends, releases = unpack(call('HMGET', K.meta, name, name .. ':ends', name .. ':terms'))
if holder ~= who and (lasts == 0 or (tonumber(ends) or 0) > now) then return -1 end
even_when_full()
call('HSET', K.meta, name, lasts > 0 and who or '', name .. ':ends', now + lasts)
return lasts > 0 and (tonumber(releases) or 0) or call('HINCRBY', K.meta, name .. ':terms', 1)
