-- Take or keep a role that only one process may have, such as reading the seed key.
--   ARGV    crawl id, role, who asks, for how many ms (0 lays it down)
--   Result  how often the role has been laid down, or -1 if another has it
--include shard

local role, who, lasts = text(), text(), number()
local holder, ends, terms = unpack(call('HMGET', K.meta, role, role .. ':ends', role .. ':terms'))
if holder ~= who and (lasts == 0 or (tonumber(ends) or 0) > now) then return -1 end
even_when_full()
call('HSET', K.meta, role, lasts > 0 and who or '', role .. ':ends', now + lasts)
return lasts > 0 and (tonumber(terms) or 0) or call('HINCRBY', K.meta, role .. ':terms', 1)
